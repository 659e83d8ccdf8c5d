kcomm_send(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_send, kcomm_recv, kcomm_isend, kcomm_irecv, kcomm_inject - tagged messages

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_isend*() and *kcomm_irecv*() post a send or a receive, which completes
_req_. *kcomm_send*() and *kcomm_recv*() also wait for it, and nothing
interrupts them. _status_ may be NULL; *kcomm_wait*(3) describes it.

A receive takes the first message from _peer_ with _tag_, which may be
*KCOMM_ANY_PEER* and *KCOMM_ANY_TAG*. Messages from one sender match in the
order sent, and the oldest matching receive wins. An endpoint may send to
itself. An operation with *KCOMM_NO_PEER* completes at once, with no data.

A send is complete when its buffer may be reused. Up to *KCOMM_EAGER_LEN* that
needs room at the receiver, but no matching receive. A longer send may wait for
its receive.

*kcomm_inject*() copies up to *KCOMM_EAGER_LEN* bytes before it returns, and so
needs no request. If too many such copies wait in line, it waits for room.

All of these use channel 0. *kcomm_post*(3) has the other options.

# ERRORS

*-ECONNRESET*
	The peer has gone. A death also fails one *KCOMM_ANY_PEER* receive,
	unless _attr.on_peer_ is set; and they all fail once no other rank of
	the job is left.

*-EMSGSIZE*
	The buffer was too short. It is filled, and _status.len_ is the full
	length.

*-ENOBUFS*
	For a receive that is awaited with no timeout: unmatched messages have
	filled *KCOMM_UNEXPECTED_MAX*, and hold back every sender that could
	match it. For an inject: the copies in line have reached that size.

# SEE ALSO

*kcomm_post*(3), *kcomm_wait*(3), *kcomm*(7)
