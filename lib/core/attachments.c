// SPDX-License-Identifier: MIT
/* A bounded cache of the grants that were used lately. Those used twice are attached. */
#include "core/attachments.h"

#include <stdlib.h>

#define ENTRIES_MAX 1024 /* each may cost a handle and a mapping */

struct entry {
	uint64_t region; /* the grant's, and the table's key */
	struct kcdev_grant grant;
	struct kc_attachment attachment; /* zeroed until it is attached */
	const struct kc_peer *peer;
	struct kc_list by_use;
	UT_hash_handle hh;
};

struct kc_attachments {
	struct entry *by_region;
	struct kc_list by_use; /* the latest last */
};

static bool is_attached(const struct entry *entry)
{
	return entry->attachment.hold.state;
}

static struct entry *find(struct kc_attachments *cache, const struct kcdev_grant *grant)
{
	uint64_t region = grant->region;
	struct entry *entry;

	if (!cache)
		return NULL;
	HASH_FIND(hh, cache->by_region, &region, sizeof(region), entry);
	if (!entry || memcmp(&entry->grant, grant, sizeof(*grant)) != 0)
		return NULL;
	if (cache->by_use.prev != &entry->by_use) {
		kc_list_remove(&entry->by_use);
		kc_list_append(&cache->by_use, &entry->by_use);
	}
	return entry;
}

static void drop(struct kcomm_ep *ep, struct entry *entry)
{
	if (is_attached(entry)) {
		kc_detach(ep->grants, &entry->attachment);
		ep->stats->attachments--;
	}
	/* NOLINTNEXTLINE(clang-analyzer-*): the table is not empty while it has this entry */
	HASH_DELETE(hh, ep->attachments->by_region, entry);
	kc_list_remove(&entry->by_use);
	free(entry);
}

static struct entry *add(struct kcomm_ep *ep, const struct kc_peer *peer,
			 const struct kcdev_grant *grant)
{
	struct kc_attachments *cache = ep->attachments;
	uint64_t region = grant->region;
	struct entry *entry;

	if (!cache) {
		cache = ep->attachments = calloc(1, sizeof(*cache));
		if (!cache)
			return NULL;
		kc_list_init(&cache->by_use);
	}
	/* A damaged key may have named the same region. */
	HASH_FIND(hh, cache->by_region, &region, sizeof(region), entry);
	if (entry)
		drop(ep, entry);
	else if (HASH_COUNT(cache->by_region) == ENTRIES_MAX)
		drop(ep, kc_list_first(&cache->by_use, struct entry, by_use));
	entry = malloc(sizeof(*entry));
	if (!entry)
		return NULL;
	*entry = (struct entry){ .region = region, .grant = *grant, .peer = peer };
	HASH_ADD(hh, cache->by_region, region, sizeof(entry->region), entry);
	if (!entry->hh.tbl) {
		free(entry);
		return NULL;
	}
	kc_list_append(&cache->by_use, &entry->by_use);
	return entry;
}

/* Nobody says when a region goes, and its grant is seldom used again. */
static void drop_revoked(struct kcomm_ep *ep)
{
	struct entry *entry;

	kc_list_for_each(entry, &ep->attachments->by_use, by_use)
		if (is_attached(entry) && kc_hold_revoked(&entry->attachment.hold))
			drop(ep, entry);
}

/* Only -ESTALE is a failure: commands do without an attachment. */
static int attach(struct kcomm_ep *ep, struct entry *entry)
{
	struct kc_attachment attachment;
	int err;

	drop_revoked(ep);
	err = kc_attach(ep->grants, &entry->grant, &attachment);
	if (err == -ESTALE)
		return err;
	if (err) {
		ep->stats->fallbacks++;
		return 0;
	}
	entry->attachment = attachment;
	ep->stats->attaches++;
	ep->stats->attachments++;
	return 0;
}

const struct kc_attachment *kc_attachment_find(struct kcomm_ep *ep, const struct kcdev_grant *grant)
{
	struct entry *entry = find(ep->attachments, grant);

	return entry && is_attached(entry) ? &entry->attachment : NULL;
}

int kc_attachment_get(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant,
		      bool at_once, const struct kc_attachment **attachment)
{
	struct entry *entry = find(ep->attachments, grant);
	int err = 0;

	*attachment = NULL;
	if (!entry) {
		entry = add(ep, peer, grant);
		if (!entry || !at_once)
			return 0;
	}
	if (!is_attached(entry))
		err = attach(ep, entry);
	if (is_attached(entry))
		err = kc_hold_check(ep->grants, &entry->attachment.hold);
	if (err)
		drop(ep, entry);
	else if (is_attached(entry))
		*attachment = &entry->attachment;
	return err;
}

void kc_attachments_drop(struct kcomm_ep *ep, const struct kc_peer *peer)
{
	struct entry *entry;

	if (!ep->attachments)
		return;
	kc_list_for_each(entry, &ep->attachments->by_use, by_use)
		if (!peer || entry->peer == peer)
			drop(ep, entry);
	if (!peer) {
		free(ep->attachments);
		ep->attachments = NULL;
	}
}
