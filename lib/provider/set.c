// SPDX-License-Identifier: MIT
/* Ordered sets of addresses, which name the members of a group. */
#include <stdlib.h>

#include "provider.h"

static struct kf_set *set_of(const struct fid_av_set *fid)
{
	return (struct kf_set *)fid;
}

static bool has(const struct kf_set *set, fi_addr_t addr)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->members[i] == addr)
			return true;
	return false;
}

static int append(struct kf_set *set, fi_addr_t addr)
{
	fi_addr_t *members = reallocarray(set->members, set->count + 1, sizeof(*members));

	if (!members)
		return -FI_ENOMEM;
	set->members = members;
	members[set->count++] = addr;
	return 0;
}

/* Keeps, in their order, the members that are in other, or those that are not. */
static int keep(struct kf_set *set, const struct kf_set *other, bool in_other)
{
	size_t kept = 0;

	for (size_t i = 0; i < set->count; i++)
		if (has(other, set->members[i]) == in_other)
			set->members[kept++] = set->members[i];
	set->count = kept;
	return 0;
}

static int set_union(struct fid_av_set *fid, const struct fid_av_set *other_fid)
{
	struct kf_set *set = set_of(fid), *other = set_of(other_fid);
	size_t before = set->count;
	int err = 0;

	for (size_t i = 0; i < other->count && !err; i++)
		if (!has(set, other->members[i]))
			err = append(set, other->members[i]);
	if (err)
		set->count = before;
	return err;
}

static int set_intersect(struct fid_av_set *fid, const struct fid_av_set *other)
{
	return keep(set_of(fid), set_of(other), true);
}

static int set_diff(struct fid_av_set *fid, const struct fid_av_set *other)
{
	return keep(set_of(fid), set_of(other), false);
}

static int set_insert(struct fid_av_set *fid, fi_addr_t addr)
{
	if (has(set_of(fid), addr))
		return kf_fail(-FI_EINVAL, "the set has that address already");
	return append(set_of(fid), addr);
}

static int set_remove(struct fid_av_set *fid, fi_addr_t addr)
{
	if (!has(set_of(fid), addr))
		return kf_fail(-FI_EINVAL, "the set does not have that address");
	return keep(set_of(fid), &(struct kf_set){ .members = &addr, .count = 1 }, false);
}

/* Joining asks nobody, so this address is only for passing to it. */
static int set_addr(struct fid_av_set *fid, fi_addr_t *addr)
{
	*addr = (uintptr_t)fid;
	return 0;
}

static int set_close(struct fid *fid)
{
	struct kf_set *set = (struct kf_set *)fid;

	kf_enter(set->av->domain);
	set->av->sets--;
	kf_leave(set->av->domain, 0);
	free(set->members);
	free(set);
	return 0;
}

static struct fi_ops fid_ops = KF_FID_OPS(set_close, KF_UNSUPPORTED, KF_UNSUPPORTED);

static struct fi_ops_av_set set_ops = {
	.size = sizeof(set_ops),
	.set_union = set_union,
	.intersect = set_intersect,
	.diff = set_diff,
	.insert = set_insert,
	.remove = set_remove,
	.addr = set_addr,
};

static int fill(struct kf_set *set, const struct fi_av_set_attr *attr)
{
	bool all = attr->flags & FI_UNIVERSE;
	fi_addr_t last = all ? FI_ADDR_NOTAVAIL : attr->end_addr;
	uint64_t stride = all || !attr->stride ? 1 : attr->stride;
	int err = 0;

	for (fi_addr_t addr = all ? 0 : attr->start_addr;
	     addr <= last && addr < set->av->count && !err; addr += stride) {
		if (kf_av_has(set->av, addr))
			err = append(set, addr);
		if (stride > set->av->count)
			break;
	}
	return err;
}

int kf_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **out,
		void *context)
{
	struct kf_set *set;
	int err;

	if (!attr || attr->comm_key_size)
		return kf_fail(-FI_EINVAL, "attr is NULL, or has a communication key");
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	set->fid = (struct fid_av_set){ { FI_CLASS_AV_SET, context, &fid_ops }, &set_ops };
	set->av = (struct kf_av *)av;
	kf_enter(set->av->domain);
	set->av->sets++;
	err = (int)kf_leave(set->av->domain, fill(set, attr));
	if (err)
		set_close(&set->fid.fid);
	else
		*out = &set->fid;
	return err;
}
