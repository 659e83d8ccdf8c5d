kcomm_progress(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_progress, kcomm_fd, kcomm_arm, kcomm_wake - progress and event loops

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_progress*() advances the endpoint's operations and runs its handlers. It
never blocks, and returns how many requests it completed, plus the active
messages that it handled.

*kcomm_fd*() returns one descriptor for data, send space and deaths, on every
transport. Never read or close it. *kcomm_arm*() arranges for it to become
readable when there is next anything to do. An event loop repeats these steps:

. Call *kcomm_progress*().
. Look at what has completed, and post what follows.
. Call *kcomm_arm*(), and start again if that is *-EAGAIN*.
. Poll for POLLIN, with no other call on the endpoint in between.

*kcomm_wake*() may be called from any thread or from a signal handler. It makes
one wait return *-EINTR*: the current one, or else the next that has to wait.
Calls that both post and wait, such as *kcomm_recv*(3) and *kcomm_barrier*(3),
are not affected. It leaves *kcomm_last_error*(3) alone.

# ERRORS

*-EAGAIN*
	*kcomm_arm*(): there is more to do now.

*-EINVAL*
	*kcomm_arm*(): the endpoint has a progress thread.

# SEE ALSO

*poll*(2), *kcomm_wait*(3), *kcomm*(7)
