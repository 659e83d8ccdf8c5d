kcomm_mr_register(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_mr_register, kcomm_mr_register_id, kcomm_mr_key,
kcomm_mr_deregister - offer memory for one-sided access

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_mr_register*() makes _len_ bytes at _addr_ a region. _flags_ gives peers
*KCOMM_REMOTE_READ*, *KCOMM_REMOTE_WRITE*, or both, as atomics need. Only the
target of a one-sided operation has to be registered, never a local buffer.

With the kernel module, memory that is not from *kcomm_alloc*(3) is pinned, and
local peers then need no help from its owner. A region that cannot be pinned
still works, by a slower path. Add *KCOMM_PIN* to make that an error.

*kcomm_mr_key*() gives the region's key: plain bytes to send to peers.

*kcomm_mr_register_id*() also lets peers name the region by its owner and _id_,
with no key.

Once *kcomm_mr_deregister*() returns, no peer's operation touches the memory.
It may wait for a local peer's access to end. Deregister before freeing: only a
pinned region can turn that mistake into *-ESTALE*.

# ERRORS

*-EEXIST*
	The _id_ is in use.

These come only with *KCOMM_PIN*:

*-ENODEV*
	The module is not in use.

*-EDQUOT*
	The user's pins would pass RLIMIT_MEMLOCK.

*-EFAULT*
	This kind of memory cannot be pinned with these rights.

*-ENOSPC*
	The endpoint holds all the pins that it may.

# SEE ALSO

*kcomm_alloc*(3), *kcomm_put*(3), *kcomm*(7)
