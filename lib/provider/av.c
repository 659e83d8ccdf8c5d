// SPDX-License-Identifier: MIT
/* Address vectors, and each bound endpoint's map between their indices and kcomm's peers. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "provider.h"

int kf_fail_addr(fi_addr_t addr)
{
	return kf_fail(-FI_EINVAL, "the address vector has no endpoint at %#" PRIx64, addr);
}

bool kf_av_has(const struct kf_av *av, fi_addr_t addr)
{
	return addr < av->count && av->names[addr].used;
}

/* Gives an array, whose address is at `array`, an entry at index. New ones are left unset. */
static bool extend(void *array, size_t *size, size_t index, size_t entry_len)
{
	size_t new_size = 2 * index + 16;
	void *entries;

	if (index < *size)
		return true;
	memcpy(&entries, array, sizeof(entries));
	entries = reallocarray(entries, new_size, entry_len);
	if (!entries)
		return false;
	memcpy(array, &entries, sizeof(entries));
	*size = new_size;
	return true;
}

/* ---- An endpoint's map ---- */

static struct kf_link *link_of(struct kf_ep *ep, int peer)
{
	size_t known = ep->link_count;

	if (!extend(&ep->links, &ep->link_count, peer, sizeof(*ep->links)))
		return NULL;
	while (known < ep->link_count)
		ep->links[known++] = (struct kf_link){ .addr = FI_ADDR_NOTAVAIL };
	return &ep->links[peer];
}

static int map(struct kf_ep *ep, fi_addr_t addr)
{
	size_t known = ep->peer_count;
	struct kf_link *link;
	int peer;

	if (!extend(&ep->peers, &ep->peer_count, addr, sizeof(*ep->peers)))
		return -FI_ENOMEM;
	while (known < ep->peer_count)
		ep->peers[known++] = -1;
	peer = kcomm_peer_add(ep->core, ep->av->names[addr].address);
	if (peer < 0)
		return kf_fail_core(peer);
	link = link_of(ep, peer);
	if (!link)
		return -FI_ENOMEM;
	ep->peers[addr] = peer;
	link->removed = false;
	if (!link->names++)
		link->addr = addr;
	return 0;
}

/* kcomm's removal is final, and an address may be inserted again. So it waits for the peer's end. */
static void forget_if_over(struct kf_ep *ep, int peer)
{
	struct kf_link *link = &ep->links[peer];

	if (link->removed && link->gone && !kcomm_peer_remove(ep->core, peer))
		link->removed = link->gone = false;
}

static void unmap(struct kf_ep *ep, fi_addr_t addr)
{
	int peer = addr < ep->peer_count ? ep->peers[addr] : -1;
	struct kf_link *link;

	if (peer < 0)
		return;
	link = &ep->links[peer];
	ep->peers[addr] = -1;
	link->addr = FI_ADDR_NOTAVAIL;
	link->removed = !--link->names;
	for (size_t other = 0; link->names && link->addr == FI_ADDR_NOTAVAIL; other++)
		if (ep->peers[other] == peer)
			link->addr = other;
	forget_if_over(ep, peer);
}

/* Having this handler also keeps a death from failing a receive that names no source. */
void kf_av_on_peer(struct kcomm_ep *core, int peer, enum kcomm_peer_event event, void *ep)
{
	struct kf_link *link = event == KCOMM_PEER_JOINED ? NULL : link_of(ep, peer);

	if (!link)
		return;
	link->gone = true;
	forget_if_over(ep, peer);
}

int kf_av_bind(struct kf_av *av, struct kf_ep *ep)
{
	int err = 0;

	if (ep->av)
		return kf_fail(-FI_EINVAL, "the endpoint has an address vector already");
	ep->av = av;
	LIST_INSERT_HEAD(&av->eps, ep, of_av);
	for (size_t addr = 0; addr < av->count && !err; addr++)
		if (av->names[addr].used)
			err = map(ep, addr);
	if (!err)
		return 0;
	for (size_t addr = 0; addr < av->count; addr++)
		unmap(ep, addr);
	LIST_REMOVE(ep, of_av);
	ep->av = NULL;
	return err;
}

/* ---- The vector ---- */

static void remove_one(struct kf_av *av, fi_addr_t addr)
{
	struct kf_ep *ep;

	LIST_FOREACH(ep, &av->eps, of_av)
		unmap(ep, addr);
	av->names[addr].used = false;
	if (addr < av->first_free)
		av->first_free = addr;
}

static int insert_one(struct kf_av *av, const void *address, fi_addr_t *out)
{
	size_t addr = av->first_free;
	struct kf_ep *ep;

	while (kf_av_has(av, addr))
		addr++;
	if (!extend(&av->names, &av->size, addr, sizeof(*av->names)))
		return -FI_ENOMEM;
	av->names[addr].used = true;
	memcpy(av->names[addr].address, address, KCOMM_ADDRESS_LEN);
	av->count += addr == av->count;
	av->first_free = addr + 1;
	LIST_FOREACH(ep, &av->eps, of_av) {
		int err = map(ep, addr);

		if (err) {
			remove_one(av, addr);
			return err;
		}
	}
	*out = addr;
	return 0;
}

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *addrs,
		     uint64_t flags, void *context)
{
	struct kf_av *av = (struct kf_av *)fid;
	int *errors = flags & FI_SYNC_ERR ? context : NULL;
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return kf_fail(-FI_EBADFLAGS, "fi_av_insert() takes only FI_MORE and FI_SYNC_ERR");
	if (count && !addresses)
		return kf_fail(-FI_EINVAL, "addr is NULL");
	kf_enter(av->domain);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t addr = FI_ADDR_NOTAVAIL;
		int err = insert_one(av, (const char *)addresses + i * KCOMM_ADDRESS_LEN, &addr);

		inserted += !err;
		if (addrs)
			addrs[i] = addr;
		if (errors)
			errors[i] = -err;
	}
	return (int)kf_leave(av->domain, inserted);
}

static int av_remove(struct fid_av *fid, fi_addr_t *addrs, size_t count, uint64_t flags)
{
	struct kf_av *av = (struct kf_av *)fid;
	int err = 0;

	if (flags)
		return kf_fail(-FI_EBADFLAGS, "fi_av_remove() takes no flags");
	kf_enter(av->domain);
	for (size_t i = 0; i < count; i++) {
		if (kf_av_has(av, addrs[i]))
			remove_one(av, addrs[i]);
		else
			err = kf_fail_addr(addrs[i]);
	}
	return (int)kf_leave(av->domain, err);
}

static int av_lookup(struct fid_av *fid, fi_addr_t addr, void *address, size_t *len)
{
	struct kf_av *av = (struct kf_av *)fid;

	kf_enter(av->domain);
	if (!kf_av_has(av, addr))
		return (int)kf_leave(av->domain, kf_fail_addr(addr));
	kf_copy_out(address, len, av->names[addr].address, KCOMM_ADDRESS_LEN);
	return (int)kf_leave(av->domain, 0);
}

/* An address is a secret, and this text is for logs, so it is only a digest (FNV-1a). */
static const char *av_straddr(struct fid_av *fid, const void *address, char *buf, size_t *len)
{
	uint32_t digest = 0x811c9dc5;

	for (size_t i = 0; i < KCOMM_ADDRESS_LEN; i++)
		digest = (digest ^ ((const uint8_t *)address)[i]) * 0x01000193;
	*len = snprintf(buf, buf ? *len : 0, KF_NAME "://%08" PRIx32, digest) + 1;
	return buf;
}

static int av_close(struct fid *fid)
{
	struct kf_av *av = (struct kf_av *)fid;

	kf_enter(av->domain);
	if (kf_leave(av->domain, av->sets || !LIST_EMPTY(&av->eps)))
		return kf_fail(-FI_EBUSY, "the address vector still has an endpoint or a set");
	kf_domain_use(av->domain, -1);
	free(av->names);
	free(av);
	return 0;
}

static struct fi_ops fid_ops = KF_FID_OPS(av_close, KF_UNSUPPORTED, KF_UNSUPPORTED);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = KF_UNSUPPORTED,
	.insertsym = KF_UNSUPPORTED,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = kf_set_open,
};

int kf_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
	       void *context)
{
	struct kf_av *av;

	if (!attr)
		return kf_fail(-FI_EINVAL, "attr is NULL");
	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC)
		return kf_fail(-FI_ENOSYS,
			       "an address vector has no name, no events and no context bits");
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){ { FI_CLASS_AV, context, &fid_ops }, &av_ops };
	av->domain = (struct kf_domain *)domain;
	kf_domain_use(av->domain, 1);
	*out = &av->fid;
	return 0;
}
