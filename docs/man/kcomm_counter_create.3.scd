kcomm_counter_create(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_counter_create, kcomm_counter_destroy, kcomm_counter_read,
kcomm_counter_errors, kcomm_counter_add,
kcomm_counter_wait - counters of completions

# SYNOPSIS

; synopsis

# DESCRIPTION

An operation whose _counter_ is set adds one to it when it completes, even by
failing; see *kcomm_post*(3). A counter belongs to one endpoint, and starts at 0.

*kcomm_counter_read*() returns the count, and *kcomm_counter_errors*() how many
of those operations failed. Neither drives progress.

*kcomm_counter_add*() raises the count, as a handler might.

*kcomm_counter_wait*() drives progress until the count reaches _threshold_. If
an operation has failed since the last wait, it returns the first such error at
once instead.

*kcomm_counter_destroy*() frees a counter. *kcomm_finalize*(3) frees those that
are left.

# ERRORS

*-EBUSY*
	Operations are pending on the counter to be destroyed.

*-ETIMEDOUT*, *-EINTR*
	As in *kcomm_wait*(3).

# SEE ALSO

*kcomm_cq_create*(3), *kcomm*(7)
