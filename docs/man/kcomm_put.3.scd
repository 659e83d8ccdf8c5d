kcomm_put(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_put, kcomm_get, kcomm_fetch_add, kcomm_key_direct - one-sided access

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_put*() and *kcomm_get*() post a copy between _buf_ and the _len_ bytes at
_offset_ in the key's region. A completed put is visible at the target.

*kcomm_fetch_add*() posts an atomic add on the 64-bit word at _offset_, and
stores what it found in _old_, unless that is NULL.

One-sided operations are not ordered, among themselves or with messages, unless
they have *KCOMM_FENCE* or *KCOMM_NOTIFY*.

*kcomm_key_direct*() returns 1 if operations with this key complete while its
owner computes, and 0 if they need its progress. The answer itself may need that
once, for which it waits up to _timeout_ns_.

## The general form

With *kcomm_post*(3), the region is named by _key_, or else by _peer_ and the id
in _region_. A put or a get may have a _remote_tile_ at _offset_, with as many
bytes as the local buffer.

*KCOMM_OP_ATOMIC* applies _atomic_ with _operand_ to a word of _type_, and stores
the old value at _buf_, unless that is NULL. *KCOMM_ATOMIC_CSWAP* swaps only if
the word equals _compare_.

; declare kcomm_atomic kcomm_value

The types are *KCOMM_I32*, *KCOMM_U32*, *KCOMM_I64* and *KCOMM_U64*; and for add,
min, max and swap also *KCOMM_F32* and *KCOMM_F64*. There is no default.

# ERRORS

These come in the operation's status:

*-ESTALE*
	The region is gone, or its pinned pages were replaced.

*-EACCES*
	The region's rights do not allow this access.

*-ERANGE*
	The access reaches outside the region.

*-EINVAL*
	An atomic's word is not aligned to its size.

# SEE ALSO

*kcomm_mr_register*(3), *kcomm_flush*(3), *kcomm*(7)
