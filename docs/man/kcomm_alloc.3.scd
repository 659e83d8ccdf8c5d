kcomm_alloc(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_alloc, kcomm_free - memory that local peers can map

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_alloc*() stores in _ptr_ the address of _len_ zeroed bytes, aligned to a
page. Peers on the node can map this memory, with or without the kernel module.
So large messages from it or into it can be copied once, and one-sided
operations on it are loads and stores. Those still need a region, from
*kcomm_mr_register*(3).

Each block is a mapping of its own, so allocate few and large ones. The memory
is not pinned, and a forked child shares it.

*kcomm_free*() frees a block, and ignores NULL. *kcomm_finalize*(3) frees those
that are left.

# ERRORS

*-ENOMEM*
	_len_ is more than the machine has, or it could not be mapped.

*-EFBIG*
	The endpoint's blocks together would pass RLIMIT_FSIZE.

*-EBUSY*
	A region is still registered in the block.

# SEE ALSO

*kcomm_put*(3), *kcomm*(7)
