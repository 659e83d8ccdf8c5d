// SPDX-License-Identifier: MIT
/* Gives credit out and takes it in. The scheme is in credit.h. */
#include "core/credit.h"

#include "core/address.h"
#include "core/protocols.h"

#define WINDOWS_MIN 64 /* kept out of the pool for peers that have yet to come */
#define NARROWING_SHIFT 2
#define BATCHES 4 /* in which a window is given back */

/* By narrowing. The last pays for any one message. */
static const size_t first_windows[] = { KC_WINDOW, KC_WINDOW / 2, KC_WINDOW / 4,
					KC_BODY_MAX + KC_PRICE };

_Static_assert((ARRAY_SIZE(first_windows) - 1) << NARROWING_SHIFT == KC_ADDRESS_NARROWING,
	       "each narrowing has a window");

static size_t first_window(const struct kc_address *receiver)
{
	return first_windows[(receiver->flags & KC_ADDRESS_NARROWING) >> NARROWING_SHIFT];
}

/* A quarter of the cap for the windows leaves enough in the pool to widen those in use. */
void kc_credit_narrow(struct kcomm_ep *ep, int ranks)
{
	unsigned narrowing = 0;

	while (narrowing + 1 < ARRAY_SIZE(first_windows) &&
	       first_windows[narrowing] * ranks > ep->settings.unexpected_max / 4)
		narrowing++;
	ep->address.flags |= narrowing << NARROWING_SHIFT;
	kc_address_seal(&ep->address);
}

void kc_credit_start(struct kcomm_ep *ep, struct kc_peer *peer)
{
	peer->first_credit = first_window(&ep->peers.contacts[peer->index]->address);
	peer->credit = (int64_t)peer->first_credit;
	peer->batch = first_window(&ep->address) / BATCHES;
}

static size_t pool_room(const struct kcomm_ep *ep)
{
	size_t cap = ep->settings.unexpected_max;
	size_t senders = kc_max(ep->peers.count, ep->in_job ? 0 : WINDOWS_MIN);
	size_t windows = kc_min(senders * first_window(&ep->address), cap / 4 * 3);
	size_t used = windows + kc_pool_used(ep);

	return cap > used ? cap - used : 0;
}

static bool is_due(const struct kc_peer *peer)
{
	return !peer->gone && (peer->owed >= peer->batch || (peer->starved && peer->owed));
}

bool kc_credit_retry(struct kcomm_ep *ep, struct kc_peer *peer)
{
	if (!is_due(peer))
		return true;
	if (!peer->sending)
		kc_peer_connect(peer, true);
	if (!kc_reserve(peer, 0))
		return false;
	kc_commit(peer, KC_CREDIT, peer->owed, 0);
	peer->credit_given += peer->owed;
	peer->owed = 0;
	peer->starved = false;
	return true;
}

void kc_credit_send(struct kcomm_ep *ep, struct kc_peer *peer)
{
	if (!kc_credit_retry(ep, peer))
		kc_peer_mark_busy(ep, peer);
}

bool kc_credit_hold(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	if (price <= pool_room(ep))
		return false;
	peer->held += price;
	kc_list_include(&ep->holding, &peer->holding);
	return true;
}

static void release(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	peer->held -= price;
	peer->owed += price;
	if (!peer->held)
		kc_list_remove(&peer->holding);
	/* Credit by the message would wake a starved sender for each one. */
	if (peer->owed >= peer->batch || !peer->held)
		kc_credit_send(ep, peer);
}

void kc_credit_release(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	size_t held = kc_min(price, peer->held);

	ep->pooled -= price - held;
	if (held)
		release(ep, peer, held);
	while (!kc_list_empty(&ep->holding)) {
		peer = kc_list_first(&ep->holding, struct kc_peer, holding);
		if (peer->held > pool_room(ep))
			break;
		ep->pooled += peer->held;
		release(ep, peer, peer->held);
	}
}

void kc_credit_starve(struct kcomm_ep *ep, struct kc_peer *peer)
{
	if (peer->said_starved || !kc_reserve(peer, 0))
		return;
	kc_commit(peer, KC_STARVED, peer->credit_got, 0);
	peer->said_starved = true;
	ep->stats->credit_stalls++;
}

static size_t widest_window(const struct kc_peer *peer)
{
	return kc_max(peer->conn->transport->window, KC_WINDOW);
}

/* A long pipe needs more in flight. Half of the cap is never lent for that. */
static void widen(struct kcomm_ep *ep, struct kc_peer *peer)
{
	size_t window = first_window(&ep->address) + peer->widened;
	size_t more = kc_min(window, widest_window(peer) - window);

	if (!more || peer->held || pool_room(ep) < more + ep->settings.unexpected_max / 2)
		return;
	peer->widened += more;
	peer->batch = kc_min(window + more, KC_WINDOW) / BATCHES;
	ep->pooled += more;
	kc_credit_return(ep, peer, more);
}

int kc_on_credit(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	if (packet->word > widest_window(peer) - peer->credit)
		return -EPROTO;
	peer->credit += (int64_t)packet->word;
	peer->credit_got += packet->word;
	peer->said_starved = false;
	return 0;
}

int kc_on_starved(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	widen(ep, peer);
	/* If more is on its way, the peer will say so again should that not do. */
	if (packet->word == peer->credit_given) {
		peer->starved = true;
		kc_credit_send(ep, peer);
	}
	return 0;
}

/* Gives a starved peer the last of what it is owed. */
static bool is_held_back(struct kcomm_ep *ep, struct kc_peer *peer)
{
	if (peer && peer->starved)
		kc_credit_send(ep, peer);
	return peer && peer->starved && !peer->owed && !peer->gone;
}

bool kc_credit_blocks(struct kcomm_ep *ep, const struct kc_req *req)
{
	unsigned others = ep->peers.living - 1, held_back = 0;
	struct kc_peer *peer;

	if (req->channel >= KCOMM_CHANNELS)
		return false;
	if (req->status.peer != KCOMM_ANY_PEER)
		return is_held_back(ep, ep->peers.peers[req->status.peer]);
	kc_list_for_each(peer, &ep->holding, holding)
		held_back += is_held_back(ep, peer) && (peer->index != ep->rank || !others);
	return held_back && held_back >= others;
}

void kc_credit_settle(struct kcomm_ep *ep)
{
	struct kc_peer *peer;

	kc_list_for_each(peer, &ep->holding, holding)
		kc_credit_send(ep, peer);
}
