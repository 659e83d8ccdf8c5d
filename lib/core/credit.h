/* SPDX-License-Identifier: MIT */
/*
 * Credit keeps unexpected messages under their cap, so that rings can always be drained.
 *
 * A sender starts with one window, and pays for each message. The receiver gives the price
 * back once the message is consumed, or at once if it is stored and the endpoint's pool has
 * room. Otherwise the price is held, and the sender runs out. The pool is the cap less the
 * windows, so a peer that has not flooded always has its own window to get through on.
 *
 * A sender may use its window before the receiver has heard of it, so the receiver's address says
 * how wide that is: the more ranks its job has, the narrower. The pool widens the window of a
 * sender that keeps running out, back to KC_WINDOW, and over a network beyond.
 */
#ifndef KC_CORE_CREDIT_H
#define KC_CORE_CREDIT_H

#include "core/ep.h"

#define KC_WINDOW ((int64_t)(128 * KC_KIB))
#define KC_PRICE 128 /* of a message, besides its body */

kc_inline size_t kc_price(const struct kc_packet *packet)
{
	return packet->control & KC_NO_CREDIT ? 0 : packet->len + KC_PRICE;
}

/* All that was ever paid to this peer. */
kc_inline uint64_t kc_credit_spent(const struct kc_peer *peer)
{
	return peer->first_credit + peer->credit_got - peer->credit;
}

/* The price of all that has come from this peer. */
kc_inline uint64_t kc_credit_arrived(const struct kc_peer *peer)
{
	return peer->credit_given + peer->owed + peer->held - peer->widened;
}

/* Before its address is given to the ranks of a job of this size. */
void kc_credit_narrow(struct kcomm_ep *ep, int ranks);
void kc_credit_start(struct kcomm_ep *ep, struct kc_peer *peer);
void kc_credit_send(struct kcomm_ep *ep, struct kc_peer *peer);

/* For messages that were consumed without being stored. */
kc_inline void kc_credit_return(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	peer->owed += price;
	if (unlikely(peer->owed >= peer->batch))
		kc_credit_send(ep, peer);
}

/* What the pool has given out. A sweep briefly holds a table and one of twice its size. */
kc_inline size_t kc_pool_used(const struct kcomm_ep *ep)
{
	return ep->pooled + 3 * ep->match.tables.stored_share;
}

/* Holds the price back, unless the pool has room for it. */
bool kc_credit_hold(struct kcomm_ep *ep, struct kc_peer *peer, size_t price);
/* Frees a message's price while some are held back. */
void kc_credit_release(struct kcomm_ep *ep, struct kc_peer *peer, size_t price);

kc_inline void kc_credit_stored(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	struct kc_stats *stats = ep->stats;

	stats->unexpected_now++;
	stats->unexpected_bytes += price;
	stats->unexpected_peak = kc_max(stats->unexpected_peak, stats->unexpected_bytes);
	/* The windows always leave a quarter of the cap to the pool. */
	if (unlikely(kc_pool_used(ep) + price > ep->settings.unexpected_max / 4) &&
	    kc_credit_hold(ep, peer, price))
		return;
	ep->pooled += price;
	kc_credit_return(ep, peer, price);
}

kc_inline void kc_credit_unstored(struct kcomm_ep *ep, struct kc_peer *peer, size_t price)
{
	ep->stats->unexpected_now--;
	ep->stats->unexpected_bytes -= price;
	if (likely(kc_list_empty(&ep->holding)))
		ep->pooled -= price;
	else
		kc_credit_release(ep, peer, price);
}

/* A message to this peer cannot be paid for. */
void kc_credit_starve(struct kcomm_ep *ep, struct kc_peer *peer);
/* Whether every living peer that could send this receive a message is held back. */
bool kc_credit_blocks(struct kcomm_ep *ep, const struct kc_req *req);

#endif
