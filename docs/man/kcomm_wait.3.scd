kcomm_wait(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_wait, kcomm_waitall, kcomm_waitany, kcomm_done, kcomm_cancel,
kcomm_flush - wait for requests, or cancel them

# SYNOPSIS

; synopsis

# DESCRIPTION

A request is the caller's storage. Posting sets it up, and it must then neither
move nor be posted again until it completes. One that is zeroed, or that a wait
has returned, is idle. The library never touches its _context_.

; declare kcomm_req kcomm_status

A receive's status has the sender in _peer_, the message's _tag_ and _len_, and
its place in _buf_. _flags_ has *KCOMM_DATA* if _data_ came with it, and
*KCOMM_NOTIFY* if it announces a put.

Waits drive progress. _timeout_ns_ may be *KCOMM_FOREVER*, and zero or less
makes a wait a test.

*kcomm_wait*() returns the request's _status.error_, at once if it is idle.

*kcomm_waitall*() waits for all the requests that are not idle, and then returns
their first error in array order.

*kcomm_waitany*() returns the index of one that has completed, even by failing.

*kcomm_done*() is false only while the request is pending. It drives no
progress.

*kcomm_cancel*() never blocks. The request still has to complete: as usual if
its transfer had begun, and otherwise with *-ECANCELED*. Cancelling a collective
gives its group up.

*kcomm_flush*() waits until every send, active message and one-sided operation
posted to _peer_ so far has completed and reached it. It returns the first error
of an injected put among them. *kcomm_wake*(3) does not interrupt it.

# ERRORS

*-ETIMEDOUT*
	The time ran out. The operations are still pending.

*-EINTR*
	*kcomm_wake*(3) was called. Signals alone interrupt nothing.

*-ENOENT*
	*kcomm_waitany*(): all are idle. *kcomm_cancel*(): it is not pending.

# SEE ALSO

*kcomm_post*(3), *kcomm_progress*(3), *kcomm*(7)
