kcomm_post(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_post - post any operation

# SYNOPSIS

; synopsis

# DESCRIPTION

Posts the operation that _op_ describes. Zeros are the defaults. The op is
copied, with its key, tiles, header and iovec array, and can be posted again.

; declare kcomm_op

## Operations

*KCOMM_OP_SEND*, *KCOMM_OP_RECV*
	As in *kcomm_send*(3). They match only within one _channel_, which is
	below *KCOMM_CHANNELS*. A receive does not compare the tag bits that are
	set in _ignore_; *KCOMM_ANY_TAG* is an ordinary tag here. With
	_message_, it takes a claimed message or an active message's payload.

*KCOMM_OP_PROBE*
	Matches like a receive, and completes with the message's status, but
	leaves it to be received.

*KCOMM_OP_AM*
	See *kcomm_am_register*(3).

*KCOMM_OP_PUT*, *KCOMM_OP_GET*, *KCOMM_OP_ATOMIC*
	See *kcomm_put*(3).

*KCOMM_OP_FLUSH*
	*kcomm_flush*(3), without the wait.

## The buffer

It is one of these. The two sides of a message need not use the same.

- _len_ bytes at _buf_.
- _len_ entries of _iov_.
- A _tile_ at _buf_.
- For a send or an active message: _len_ bytes, up to *KCOMM_EAGER_LEN*, that
  _fill_ writes into the library's buffer during the post. It must not call the
  library.

; declare kcomm_tile

Element (i, j, ...) of a tile is the _size_ bytes at buf + i \* stride[0] + j \*
stride[1] + ..., and they travel with i varying fastest. Strides may be
negative.

With a _device_ from *kcomm_device_open*(3), _buf_ is one of its buffers, and
the bytes or the tile start at _buf_offset_. With _after_, the operation starts,
and takes its place among others, once that event has happened.

## Who is told

Besides _req_, an op may have a _cq_ or a _handler_, and a _counter_. With any
of them, or with *KCOMM_INJECT*, _req_ may be NULL.

; declare kcomm_event kcomm_handler

A queue or a handler gets an event with the op's _context_. The request is idle
from then on, and a handler may free it.

## Flags

*KCOMM_DATA*
	Send, active message, notifying put: _data_ travels too.

*KCOMM_SYNC*
	Send: complete only once a receive has matched it.

*KCOMM_DELIVERY*
	Send, active message: complete only once every byte is in the peer's
	process.

*KCOMM_INJECT*
	Send, active message or put, of up to *KCOMM_EAGER_LEN*: copy the buffer
	before returning. A peer that is known to be gone fails the call.

*KCOMM_NOWAIT*
	Fail with *-EAGAIN* instead of waiting in line. Probe: fail so if
	nothing matches now. A receive is posted as usual.

*KCOMM_CLAIM*
	Probe: hide the message from all others. _status.buf_ is its handle, for
	the _message_ of a receive.

*KCOMM_MULTI*
	Receive, into a plain buffer, with a _cq_ or a _handler_: take message
	after message, each at the next multiple of 8 bytes. Each is an event
	with *KCOMM_MORE* in _status.flags_ and its place in _status.buf_. The
	receive itself completes last, with the bytes used, once fewer than
	_min_free_ are left or the next message does not fit.

*KCOMM_NOTIFY*
	Put: once the bytes are visible, the target gets an empty message with
	the op's _tag_ and _channel_.

*KCOMM_FENCE*
	One-sided: start after earlier one-sided operations on this peer have
	completed.

*KCOMM_PROMPT*
	Send, active message, one-sided: over a network, posts share system
	calls, so one may be held back until the next wait or progress. With
	this flag, and outside a handler, all that there is room for has left
	when the post returns.

# ERRORS

*-EAGAIN*
	See *KCOMM_NOWAIT*.

*-EINVAL*
	Among other things, a flag that the operation does not take.

A peer's death is reported through the completion, not by the post.

# SEE ALSO

*kcomm_wait*(3), *kcomm_cq_create*(3), *kcomm_counter_create*(3), *kcomm*(7)
