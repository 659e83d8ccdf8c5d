kcomm_open(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_open, kcomm_address, kcomm_peer_add, kcomm_peer_address,
kcomm_peer_remove - endpoints with no job: clients and servers

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_open*() makes an endpoint that is rank 0 of 1, and its own peer 0. _attr_
is as in *kcomm_init*(3). Other nodes can call it only if _attr->flags_ has
*KCOMM_NETWORK*; a client needs no flag.

*kcomm_address*() gives the endpoint's address, and *kcomm_peer_address*() a
peer's. An address is plain bytes, and is a secret: whoever has it gets in. On
a node the user must match too.

*kcomm_peer_add*() returns an index for the endpoint with that address, the same
each time. It never blocks and makes no contact, so a peer that is not there
shows only when an operation fails. A stranger who writes first gets an index
too, which is in the status of its message.

*kcomm_peer_remove*() fails the peer's pending operations, and drops its
unmatched messages. Only after this may its index be given to another, so a
server removes the peers that have gone.

# ERRORS

*-EINVAL*
	The address is damaged. Or the peer to remove is a rank of the job, or
	the endpoint itself.

*-EPROTONOSUPPORT*
	The address is from an incompatible version of kcomm.

*-ENOBUFS*
	The endpoint has all the peers that it can have.

*-EDEADLK*
	An active message's handler tried to remove a peer.

# SEE ALSO

*kcomm_finalize*(3), *kcomm_fd*(3), *kcomm*(7)
