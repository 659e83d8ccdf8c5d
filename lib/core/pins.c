// SPDX-License-Identifier: MIT
/*
 * Pins memory, and caches the pins of send buffers.
 *
 * The cache needs no hook in malloc, since a pin turns stale by itself when its pages are replaced.
 * Nor does it track who is using a pin: a receiver that finds one gone has the bytes sent instead.
 *
 * A buffer is pinned once it has been seen `patience` times. An address that comes back may be a
 * new buffer every time, and the buffers in use may not all fit, so patience grows with each pin
 * that ends before it has paid for itself.
 *
 * An adapter's registration would go on naming pages that had been replaced, so it is kept only
 * on a pinned entry, and goes with the pin.
 */
#include "core/pins.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/attachments.h"

#define LEASE_MIN (128 * KC_KIB)
#define BUFFERS 128
#define PATIENCE_MIN 2
#define PATIENCE_MAX 256
#define PAYING_USES 8
#define EDGES_MAX (8 * KC_KIB)

_Static_assert(KCOMM_REMOTE_READ == KCDEV_READ && KCOMM_REMOTE_WRITE == KCDEV_WRITE,
	       "rights pass unchanged");

struct buffer {
	uint64_t address;
	size_t len;
	uint64_t used_at;
	uint64_t uses; /* since it was last pinned or unpinned */
	size_t charge; /* its pages' bytes, or 0 if it is not pinned */
	struct kc_pin pin;
	struct kc_memory *memories[4]; /* for each kind of access */
};

struct kc_pin_cache {
	uint64_t clock;
	size_t page;
	size_t patience;
	struct buffer buffers[BUFFERS];
};

static void back_off(struct kc_pin_cache *cache)
{
	cache->patience = kc_min(cache->patience * 4, PATIENCE_MAX);
}

void kc_memory_release(struct kc_memory *memory)
{
	if (!memory->sharers--)
		memory->transport->ops->deregister_memory(memory);
}

static void unpin(struct kcomm_ep *ep, struct buffer *buffer)
{
	if (!buffer->charge)
		return;
	if (buffer->uses < PAYING_USES)
		back_off(ep->pin_cache);
	*(kc_hold_revoked(&buffer->pin.hold) ? &ep->stats->cache_stale :
					       &ep->stats->cache_evictions) += 1;
	for (size_t i = 0; i < ARRAY_SIZE(buffer->memories); i++) {
		if (buffer->memories[i])
			kc_memory_release(buffer->memories[i]);
		buffer->memories[i] = NULL;
	}
	kc_unpin(ep->grants, &buffer->pin);
	ep->stats->cache_bytes -= buffer->charge;
	buffer->charge = buffer->uses = 0;
}

static void unpin_if_stale(struct kcomm_ep *ep, struct buffer *buffer)
{
	if (buffer->charge && kc_hold_check(ep->grants, &buffer->pin.hold))
		unpin(ep, buffer);
}

/* Unpins the buffer that was used longest ago. False if none is pinned. */
static bool evict(struct kcomm_ep *ep)
{
	struct buffer *oldest = NULL;

	for (size_t i = 0; ep->pin_cache && i < BUFFERS; i++) {
		struct buffer *buffer = &ep->pin_cache->buffers[i];

		if (buffer->charge && (!oldest || buffer->used_at < oldest->used_at))
			oldest = buffer;
	}
	if (oldest)
		unpin(ep, oldest);
	return oldest;
}

/*
 * No process can evict another's pins, so caches stop once the user has pinned half of the limit.
 * The other half is always there for registrations.
 */
static bool make_room(struct kcomm_ep *ep, size_t charge)
{
	uint64_t used, limit, others;

	/* After MADV_DONTNEED a pin keeps its old pages until somebody asks. */
	for (size_t i = 0; i < BUFFERS; i++)
		unpin_if_stale(ep, &ep->pin_cache->buffers[i]);
	if (kc_pin_limit(ep->grants, &used, &limit))
		return false;
	others = used - kc_min(used, ep->stats->cache_bytes);
	limit = kc_min(limit / 2 - kc_min(limit / 2, others), ep->settings.pin_cache);
	if (charge > limit)
		return false;
	while (ep->stats->cache_bytes > limit - charge)
		evict(ep);
	return true;
}

static bool pin_buffer(struct kcomm_ep *ep, struct buffer *buffer, const struct kc_offer *offer)
{
	struct kc_pin_cache *cache = ep->pin_cache;
	size_t charge = kc_round_up(offer->address % cache->page + offer->len, cache->page);

	buffer->uses = 0;
	if (!make_room(ep, charge))
		return false;
	if (kc_pin(ep->grants, (void *)offer->address, offer->len, KCDEV_READ, &buffer->pin)) {
		ep->stats->fallbacks++;
		back_off(cache);
		return false;
	}
	buffer->address = offer->address;
	buffer->len = offer->len;
	buffer->charge = charge;
	ep->stats->cache_pins++;
	ep->stats->cache_bytes += charge;
	return true;
}

/* The entry that holds these bytes, a pinned one if it can be; or else a new one. */
static struct buffer *look_up(struct kcomm_ep *ep, const struct kc_offer *offer)
{
	struct buffer *buffers = ep->pin_cache->buffers, *oldest = buffers, *seen = NULL;

	for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
		if (buffer->used_at < oldest->used_at)
			oldest = buffer;
		if (!kc_within(offer->address - buffer->address, offer->len, buffer->len))
			continue;
		if (buffer->charge)
			return buffer;
		/* Each part of a buffer that was once sent whole is on its own first use. */
		if (buffer->len == offer->len)
			seen = buffer;
	}
	if (seen)
		return seen;
	unpin(ep, oldest);
	*oldest = (struct buffer){ .address = offer->address, .len = offer->len };
	return oldest;
}

/* Counts a use. Returns the entry if that leaves it validly pinned. */
static struct buffer *use(struct kcomm_ep *ep, const struct kc_offer *offer)
{
	struct kc_pin_cache *cache = ep->pin_cache;
	struct buffer *buffer = look_up(ep, offer);

	buffer->used_at = ++cache->clock;
	unpin_if_stale(ep, buffer);
	buffer->uses++;
	if (buffer->charge) {
		ep->stats->cache_hits++;
		if (buffer->uses == PAYING_USES)
			cache->patience = kc_max(cache->patience / 2, PATIENCE_MIN);
		return buffer;
	}
	if (buffer->uses < cache->patience && ep->settings.large != KC_LARGE_MAPPED)
		return NULL;
	return pin_buffer(ep, buffer, offer) ? buffer : NULL;
}

static bool may_lease(const struct kcomm_ep *ep, const struct kc_work *work)
{
	const struct kc_offer *offer = &work->envelope.offer;
	unsigned large = ep->settings.large;

	return offer->len >= LEASE_MIN && offer->len <= ep->settings.pin_cache && offer->address &&
	       offer->offset == KC_NOT_MAPPED &&
	       (large == KC_LARGE_AUTO || large == KC_LARGE_MAPPED) && work->peer->local &&
	       work->peer->conn->status->host == KC_STATUS_MODULE;
}

/* Edges wait at the receiver with an unmatched offer, so they must stay a small part of its cap. */
static void choose_edges(const struct kcomm_ep *ep, const struct kc_offer *offer,
			 struct kc_lease *lease)
{
	size_t page = ep->pin_cache->page;
	size_t head = -offer->address % page, tail = (offer->address + offer->len) % page;

	if (head + tail <= EDGES_MAX &&
	    ep->works.unfinished * EDGES_MAX <= ep->settings.unexpected_max / 16) {
		lease->head = head;
		lease->tail = tail;
	}
}

static bool open_cache(struct kcomm_ep *ep)
{
	if (!ep->pin_cache && (ep->pin_cache = calloc(1, sizeof(*ep->pin_cache)))) {
		ep->pin_cache->page = getpagesize();
		ep->pin_cache->patience = PATIENCE_MIN;
	}
	return ep->pin_cache;
}

void kc_offer_lease(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_envelope *envelope = &work->envelope;
	const struct kc_offer *offer = &envelope->offer;
	const struct buffer *buffer = may_lease(ep, work) && open_cache(ep) ? use(ep, offer) : NULL;

	if (!buffer)
		return;
	work->lease = (struct kc_lease){ .grant = buffer->pin.grant,
					 .offset = offer->address - buffer->address };
	choose_edges(ep, offer, &work->lease);
	envelope->control |= KC_LEASED;
	envelope->lease = &work->lease;
	envelope->lease_len = sizeof(work->lease) + work->lease.head + work->lease.tail;
}

struct kc_memory *kc_memory_get(struct kcomm_ep *ep, struct kc_conn *conn, void *buf, size_t len,
				bool written, bool exposed)
{
	const struct kc_transport_ops *ops = conn->transport->ops;
	struct kc_offer range = { .address = (uintptr_t)buf, .len = len };
	bool cached = ep->grants && len <= ep->settings.pin_cache && open_cache(ep);
	struct buffer *buffer = cached ? use(ep, &range) : NULL;
	struct kc_memory **kept = buffer ? &buffer->memories[2 * written + exposed] : NULL, *memory;

	if (kept && !*kept)
		*kept = ops->register_memory(conn, (void *)buffer->address, buffer->len, written,
					     exposed);
	if (kept && *kept && (*kept)->transport == conn->transport) {
		(*kept)->sharers++;
		return *kept;
	}
	/* The same limit counts a cached buffer twice: for its pin, and for its registration. */
	do
		memory = ops->register_memory(conn, buf, len, written, exposed);
	while (!memory && len <= 2 * ep->stats->cache_bytes && evict(ep));
	return memory;
}

static int fail_without_module(const struct kcomm_ep *ep)
{
	int why = ep->status->module_error;

	if (why == ENOTSUP)
		return kc_fail(-ENODEV, "KCOMM_PIN needs the module, but KCOMM_MODULE is off");
	return kc_fail(-ENODEV, "KCOMM_PIN needs the module, but " KCDEV_PATH " cannot be used: %s",
		       strerror(why));
}

int kc_pin_region(struct kcomm_ep *ep, const void *addr, size_t len, unsigned rights,
		  struct kc_pin *pin)
{
	int err;

	if (!ep->grants)
		return fail_without_module(ep);
	do
		err = kc_pin(ep->grants, addr, len, rights, pin);
	while ((err == -EDQUOT || err == -ENOSPC) && evict(ep));
	return err;
}

int kc_pins_open(struct kcomm_ep *ep)
{
	struct kc_host *host = ep->shm.hosts[KC_HOST_KERNEL];
	int err = host ? kc_grants_open(host, &ep->grants) : 0;

	if (!err && ep->grants && ep->settings.poller)
		err = kc_poller_start(ep->grants, ep->settings.spin_ns);
	return err;
}

void kc_pins_close(struct kcomm_ep *ep)
{
	if (!ep->grants)
		return;
	while (evict(ep))
		;
	free(ep->pin_cache);
	kc_attachments_drop(ep, NULL);
	kc_grants_close(ep->grants);
}
