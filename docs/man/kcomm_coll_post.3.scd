kcomm_coll_post(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_coll_post, kcomm_coll_run, kcomm_barrier, kcomm_broadcast, kcomm_reduce,
kcomm_allreduce, kcomm_reduce_scatter, kcomm_gather, kcomm_scatter,
kcomm_allgather, kcomm_alltoall - collectives

# SYNOPSIS

; synopsis

# DESCRIPTION

All members of a group post the same collectives in the same order, and they
complete in that order. Different groups are independent.

*kcomm_coll_post*() posts one, which completes like an operation of
*kcomm_post*(3). _coll_ and its arrays are copied. *kcomm_coll_run*() and the
short forms also wait for it, and nothing interrupts them.

A _block_ is _count_ elements, or _len_ bytes. _Blocks_ are one for each member,
in order. A buffer that only the root uses is ignored elsewhere.

[[ *kind*
:[ *in*
:[ *out*
|  KCOMM_BARRIER
:  none
:  none
|  KCOMM_BROADCAST
:  the root's block
:  a block
|  KCOMM_REDUCE
:  a block
:  the root's block
|  KCOMM_ALLREDUCE
:  a block
:  a block
|  KCOMM_REDUCE_SCATTER
:  blocks
:  a block
|  KCOMM_GATHER
:  a block
:  the root's blocks
|  KCOMM_SCATTER
:  the root's blocks
:  a block
|  KCOMM_ALLGATHER
:  a block
:  blocks
|  KCOMM_ALLTOALL
:  blocks
:  blocks

_in_ == _out_ means in place. A member's own block is then, or stays, where it
belongs among the blocks, but a reduce-scatter leaves its result at the start.

; declare kcomm_coll kcomm_blocks

Zeros are the defaults, and the default _type_ is bytes. _in_blocks_ and
_out_blocks_ give each block its own count and offset, in elements. Without
_offsets_ they follow each other, and a reduce-scatter takes none. An all-to-all
in place uses _out_blocks_.

With a _device_ from *kcomm_device_open*(3), _in_ and _out_ are its buffers. Each
starts at its offset in bytes, and may be a tile of exactly its length. With
_after_, the collective and the group's later ones wait for that event.

## Reductions

The types are *KCOMM_I8*, *KCOMM_I16*, *KCOMM_I32* and *KCOMM_I64*, the same
with *U*, and *KCOMM_F16*, *KCOMM_BF16*, *KCOMM_F32* and *KCOMM_F64*. All have
*KCOMM_SUM*, *KCOMM_PROD*, *KCOMM_MIN* and *KCOMM_MAX*. Integers also have the
bitwise *KCOMM_AND*, *KCOMM_OR* and *KCOMM_XOR*.

Floats get the same bits on every rank, and in every run with as many ranks,
wherever they are. The first few ranks are combined in pairs, to leave a power
of two, and then neighbours again and again: five make ((0 1) 2) (3 4).

; declare kcomm_combine

_combine_ replaces _reduction_, and _element_size_ may then replace _type_. It
sets acc[i] to acc[i] combined with next[i], where _acc_ comes from lower ranks.
It must be associative, and must not call the library.

# ERRORS

*-ECONNRESET*
	A member that this one needs has died, closed or given the group up.

*-EPROTO*
	Members disagree on the kind, root, count, type or reduction.

_status.peer_ is the endpoint's index for that member. A member that needs
nothing from it may still succeed. After a failure every collective of the group
fails: make another group.

# SEE ALSO

*kcomm_group_create*(3), *kcomm_wait*(3), *kcomm*(7)
