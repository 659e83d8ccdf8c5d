// SPDX-License-Identifier: MIT
/* Messages that wait at their receiver: for a receive, for a handler, or under a claim. */
#include <stdlib.h>
#include <sys/sdt.h>

#include "core/credit.h"
#include "core/protocols.h"

#define SPARE_MAX (128 * KC_KIB)

/* ---- Memory: messages mostly come in runs of one length, so the last few are kept for reuse ---- */

static size_t size_for(size_t len)
{
	return kc_round_up(sizeof(struct kc_message) + len + sizeof(size_t), 16) - sizeof(size_t);
}

static struct kc_message *take_spare(struct kcomm_ep *ep)
{
	struct kc_message *message = ep->spare_messages;

	ep->spare_messages = message->next_spare;
	ep->spare_message_bytes -= size_for(message->packet.len);
	return message;
}

kc_inline struct kc_message *allocate(struct kcomm_ep *ep, size_t len)
{
	struct kc_message *spare = ep->spare_messages ? take_spare(ep) : NULL;

	if (likely(spare && size_for(spare->packet.len) == size_for(len)))
		return spare;
	free(spare);
	return malloc(size_for(len));
}

void kc_message_free(struct kcomm_ep *ep, struct kc_message *message)
{
	kc_credit_unstored(ep, message->peer, kc_price(&message->packet));
	if (ep->spare_message_bytes >= SPARE_MAX) {
		free(message);
		return;
	}
	message->next_spare = ep->spare_messages;
	ep->spare_messages = message;
	ep->spare_message_bytes += size_for(message->packet.len);
}

void kc_messages_free_spare(struct kcomm_ep *ep)
{
	while (ep->spare_messages)
		free(take_spare(ep));
}

/* ---- Arriving ---- */

kc_inline struct kc_message *keep(struct kcomm_ep *ep, struct kc_peer *peer,
				  const struct kc_packet *packet)
{
	struct kc_message *message = allocate(ep, packet->len);

	if (!message)
		return NULL;
	message->peer = peer;
	message->packet =
		(struct kc_packet){ packet->control, packet->len, packet->word, message->body };
	kc_copy(message->body, packet->body, packet->len);
	kc_list_init(&message->of_all);
	kc_list_append(kc_kind_of(packet->control) == KC_AM ? &peer->unhandled : &peer->stored,
		       &message->of_peer);
	ep->stats->unexpected++;
	STAP_PROBE3(kcomm, unexpected, peer->index, packet->word, packet->len);
	kc_credit_stored(ep, peer, kc_price(packet));
	return message;
}

struct kc_message *kc_message_new(struct kcomm_ep *ep, struct kc_peer *peer,
				  const struct kc_packet *packet)
{
	return keep(ep, peer, packet);
}

bool kc_store_whole(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_packet *packet)
{
	size_t front = kc_front_of(packet);
	struct kc_message *message;

	if (ep->mode & KC_CLOSING || kc_top_of(packet->control) >= KCOMM_CHANNELS ||
	    packet->len < front || packet->len > KC_BODY_MAX ||
	    kc_match_prepare_store(&ep->match, peer))
		return false;
	message = keep(ep, peer, packet);
	if (!message)
		return false;
	kc_match_store(&ep->match, message);
	STAP_PROBE3(kcomm, receive, peer->index, packet->word, packet->len - front);
	ep->stats->eager_received++;
	ep->stats->eager_received_bytes += packet->len - front;
	return true;
}

static bool awaits_match(const struct kc_envelope *envelope)
{
	return envelope->control & (KC_SYNC | KC_LARGE);
}

void kc_message_arrived(struct kcomm_ep *ep, struct kc_peer *peer,
			const struct kc_envelope *envelope)
{
	bool large = envelope->control & KC_LARGE;

	STAP_PROBE3(kcomm, receive, peer->index, envelope->word, envelope->offer.len);
	*(large ? &ep->stats->large_received : &ep->stats->eager_received) += 1;
	*(large ? &ep->stats->large_received_bytes : &ep->stats->eager_received_bytes) +=
		envelope->offer.len;
	if (envelope->control & KC_DELIVERY && !awaits_match(envelope))
		kc_ack(ep, peer, envelope->id, 0, 0);
}

void kc_message_refuse(struct kcomm_ep *ep, struct kc_peer *peer,
		       const struct kc_envelope *envelope, int error)
{
	/* With no memory for it, the sender learns from this endpoint's end instead. */
	if (awaits_match(envelope) && !kc_works_stock(&ep->works))
		kc_ack(ep, peer, envelope->id, error, 0);
}

void kc_message_unfile(struct kcomm_ep *ep, struct kc_message *message)
{
	if (kc_kind_of(message->packet.control) == KC_MESSAGE && !kc_list_empty(&message->of_all)) {
		kc_match_unstore(&ep->match, message);
		return;
	}
	kc_list_remove(&message->of_all);
	kc_list_remove(&message->of_peer);
}

void *kc_message_claim(struct kcomm_ep *ep, struct kc_message *message)
{
	kc_message_unfile(ep, message);
	kc_list_init(&message->of_all);
	kc_list_append(&message->peer->claimed, &message->of_peer);
	message->claim = kc_ids_add(&ep->claims, message);
	return (void *)message->claim;
}

void kc_message_unclaim(struct kcomm_ep *ep, struct kc_message *message)
{
	kc_ids_remove(&ep->claims, message->claim);
	kc_list_remove(&message->of_peer);
}

static void drop(struct kcomm_ep *ep, struct kc_message *message, int error)
{
	struct kc_envelope envelope;

	if (!kc_envelope_read(&envelope, &message->packet))
		kc_message_refuse(ep, message->peer, &envelope, error);
	kc_message_unfile(ep, message);
	kc_message_free(ep, message);
}

void kc_messages_drop(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_message *message;

	kc_list_for_each(message, &peer->stored, of_peer)
		drop(ep, message, -ECONNRESET);
	kc_list_for_each(message, &peer->unhandled, of_peer)
		drop(ep, message, -ECONNRESET);
	kc_list_for_each(message, &peer->claimed, of_peer) {
		kc_message_unclaim(ep, message);
		drop(ep, message, -ECONNRESET);
	}
}

/* True if it was the one with this id, and is dropped. */
static bool cancel(struct kcomm_ep *ep, struct kc_message *message, uint64_t id)
{
	struct kc_envelope envelope;

	if (!(message->packet.control & KC_HAS_ID) ||
	    kc_envelope_read(&envelope, &message->packet) || envelope.id != id ||
	    !awaits_match(&envelope))
		return false;
	drop(ep, message, -ECANCELED);
	return true;
}

int kc_on_cancel(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_message *message = kc_match_message_by_id(&ep->match, peer, packet->word);

	if (message && cancel(ep, message, packet->word))
		return 0;
	kc_list_for_each(message, &peer->unhandled, of_peer)
		if (cancel(ep, message, packet->word))
			break;
	return 0;
}
