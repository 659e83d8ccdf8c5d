kcomm_group_create(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_group_create, kcomm_world, kcomm_group_split, kcomm_group_free,
kcomm_group_rank, kcomm_group_size, kcomm_group_peer,
kcomm_group_failed - groups, for collectives

# SYNOPSIS

; synopsis

# DESCRIPTION

A group is an ordered set of an endpoint's peers, and numbers them from 0.

*kcomm_world*() returns the ranks of the job, or NULL on failure. That group
belongs to the endpoint, and cannot be freed.

*kcomm_group_create*() makes a group of _peers_, in that order, with this
endpoint among them. It never blocks, and only those listed call it, so
survivors can go on after a death. Groups from the same list pair up in the
order in which each member made them.

*kcomm_group_split*() is a collective. It makes a group for each _colour_,
ordered by _key_ and then by rank. A member that gives *KCOMM_NO_GROUP* gets
NULL.

*kcomm_group_free*() is not a collective. It cancels the group's pending
collectives. *kcomm_finalize*(3) frees all groups. A collective that needs a
member which has freed the group, or whose split failed, fails once that member
progresses.

*kcomm_group_rank*() and *kcomm_group_size*() return this member's number and
how many there are. *kcomm_group_peer*() returns the endpoint's index for a
member, as messages need.

*kcomm_group_failed*() returns the number in the group of the member that failed
its collectives.

# ERRORS

*-ENOENT*
	*kcomm_group_failed*(): the group has not failed here.

*-EINVAL*
	The list repeats a peer, names none that exists, or lacks this endpoint.

# SEE ALSO

*kcomm_coll_post*(3), *kcomm*(7)
