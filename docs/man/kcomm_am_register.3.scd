kcomm_am_register(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_am_register, kcomm_am_inject - active messages

# SYNOPSIS

; synopsis

# DESCRIPTION

An active message needs no receive. It runs a handler at its target, from that
endpoint's progress or waits. A handler may post, but not wait.

*kcomm_am_register*() sets the handler for an _id_, which is below
*KCOMM_AM_IDS*. Messages from one sender to one id are handled in order, and
wait while the handler is NULL.

*kcomm_am_inject*() sends up to *KCOMM_EAGER_LEN* bytes in the manner of
*kcomm_inject*(3). *kcomm_post*(3), with *KCOMM_OP_AM* and _am_id_, sends any
length, and with it a _header_ of up to *KCOMM_AM_HEADER_LEN* bytes.

; declare kcomm_am kcomm_am_handler

Up to *KCOMM_EAGER_LEN* the _payload_ is handed over in place. It and the
_header_ are aligned to 8 bytes, and last until the handler returns.

Above that, _payload_ is NULL. Name the destination, in the handler or later, by
posting a *KCOMM_OP_RECV* with this _message_. Until then the send stays
pending.

_data_ is the sender's immediate word, or 0 if it sent none.

# SEE ALSO

*kcomm_post*(3), *kcomm_progress*(3), *kcomm*(7)
