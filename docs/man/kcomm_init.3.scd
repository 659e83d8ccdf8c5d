kcomm_init(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_init, kcomm_finalize, kcomm_clone, kcomm_rank, kcomm_size,
kcomm_local_rank, kcomm_local_size - join and leave a job

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_init*() waits for the other ranks of the job, and stores a new endpoint
in _ep_. With no launcher the job has one rank. It may be called again, in the
same order on every rank, for another endpoint.

*kcomm_clone*() is a collective on the world of _ep_. It makes one more endpoint
with the same ranks and nothing shared, for another thread. The clone inherits
none of the original's attributes, and is finalized separately.

*kcomm_finalize*() cancels the endpoint's receives, waits up to *KCOMM_LINGER*
for its sends, and frees it with its queues, counters, groups, regions and
*kcomm_alloc*(3) memory. It is not a barrier. To its peers, a process that ends
without it has died.

*kcomm_rank*() and *kcomm_size*() return this rank and the number of ranks.
*kcomm_local_rank*() and *kcomm_local_size*() count only the ranks on this node:
those under one kernel, in one network namespace.

## Attributes

_attr_ may be NULL. Zeros are the defaults.

; declare kcomm_attr

_size_
	sizeof(struct kcomm_attr).

_flags_
	*KCOMM_THREAD_SAFE* lets any thread post, wait and progress.
	*KCOMM_PROGRESS_THREAD* implies that, and starts a thread that
	progresses. *KCOMM_NETWORK* is for *kcomm_open*(3).

_name_
	What *kcommctl*(1) shows. The default is the program's name.

_linger_ns_, _unexpected_max_
	Override *KCOMM_LINGER* and *KCOMM_UNEXPECTED_MAX*. A negative
	_linger_ns_ means no wait at all.

_on_peer_
	A handler for *KCOMM_PEER_JOINED*, when a stranger makes contact, and
	for *KCOMM_PEER_CLOSED* or *KCOMM_PEER_DIED*, after a peer's last
	message. With it, a death no longer fails a wildcard receive.

_allgather_, _rank_, _ranks_
	Replace the launcher, say inside an MPI program. The function gathers
	_len_ bytes from each rank into _all_, in rank order, and returns 0.

_context_
	Passed to both functions.

# ERRORS

*-ECONNRESET*
	A rank was lost before it joined, could not open its endpoint, or had
	not come within *KCOMM_JOIN_TIMEOUT*.

*-ENOTSUP*
	The launcher gives its ranks no way to find each other.

*-EMFILE*
	The limit on descriptors is too low for the ranks on this node.

*-EPROTONOSUPPORT*
	Another rank has an incompatible version of kcomm.

*-ETIMEDOUT*
	*kcomm_finalize*() dropped sends. The endpoint is freed all the same.

# SEE ALSO

*kcomm-run*(1), *kcomm_open*(3), *kcomm_send*(3), *kcomm*(7)
