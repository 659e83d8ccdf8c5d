kcomm_cq_create(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_cq_create, kcomm_cq_destroy, kcomm_cq_pop,
kcomm_cq_wait - queues of completions

# SYNOPSIS

; synopsis

# DESCRIPTION

An operation whose _cq_ is set adds an event to that queue when it completes;
see *kcomm_post*(3). A queue belongs to one endpoint, and grows as needed.

*kcomm_cq_pop*() takes up to _max_ events, oldest first, and returns how many.
It drives no progress. *kcomm_cq_wait*() does, and waits for at least one.

A failed operation is an ordinary event, with its error in _status.error_.
*kcomm_explain*(3) puts that into words.

*kcomm_cq_destroy*() frees a queue with any events still in it.
*kcomm_finalize*(3) frees those that are left.

# ERRORS

*-EBUSY*
	Operations are pending on the queue to be destroyed.

*-ETIMEDOUT*, *-EINTR*
	As in *kcomm_wait*(3).

# SEE ALSO

*kcomm_counter_create*(3), *kcomm_progress*(3), *kcomm*(7)
