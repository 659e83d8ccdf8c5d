// SPDX-License-Identifier: MIT
/* Hands active messages to their handlers, in place when it can. */
#include "core/credit.h"
#include "core/protocols.h"

void kc_am_init(struct kcomm_ep *ep)
{
	kc_list_init(&ep->am_due);
	for (unsigned id = 0; id < KCOMM_AM_IDS; id++) {
		kc_list_init(&ep->am[id].waiting);
		kc_list_init(&ep->am[id].due);
	}
}

static void schedule(struct kcomm_ep *ep, struct kc_am_slot *slot)
{
	if (slot->handler && !kc_list_empty(&slot->waiting)) {
		kc_list_include(&ep->am_due, &slot->due);
		kc_chore(ep);
	}
}

int kcomm_am_register(struct kcomm_ep *ep, unsigned id, kcomm_am_handler *handler, void *context)
{
	int err = id < KCOMM_AM_IDS ? kc_enter(ep) : kc_fail_am_id(id);

	if (err)
		return err;
	ep->am[id].handler = handler;
	ep->am[id].context = context;
	schedule(ep, &ep->am[id]);
	return kc_leave(ep, 0);
}

static struct kcomm_am describe(struct kc_peer *peer, const struct kc_envelope *envelope)
{
	return (struct kcomm_am){
		.peer = peer->index,
		.id = kc_top_of(envelope->control) % KCOMM_AM_IDS,
		.header = envelope->header,
		.header_len = envelope->header_len,
		.payload = envelope->payload,
		.len = envelope->offer.len,
		.data = envelope->word,
	};
}

int kc_on_am(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_envelope envelope;
	struct kc_message *message;
	struct kcomm_am am;

	if (kc_envelope_read(&envelope, packet))
		return -EPROTO;
	am = describe(peer, &envelope);
	if (unlikely(ep->mode & KC_CLOSING)) {
		kc_message_refuse(ep, peer, &envelope, -ECONNRESET);
	} else if (!am.payload || !kc_am_can_run(ep, am.id)) {
		message = kc_message_new(ep, peer, packet);
		if (!message)
			return -ENOMEM;
		kc_list_append(&ep->am[am.id].waiting, &message->of_all);
		schedule(ep, &ep->am[am.id]);
		kc_message_arrived(ep, peer, &envelope);
		return 0;
	}
	/* Before the handler, whose posts may use up the stock of works. */
	kc_message_arrived(ep, peer, &envelope);
	if (!(ep->mode & KC_CLOSING))
		kc_am_run(ep, &am);
	kc_credit_return(ep, peer, kc_price(packet));
	return 0;
}

static void run_stored(struct kcomm_ep *ep, struct kc_message *message)
{
	char header[KCOMM_AM_HEADER_LEN] __attribute__((aligned(8)));
	struct kc_envelope envelope;
	struct kcomm_am am;

	kc_envelope_read(&envelope, &message->packet);
	am = describe(message->peer, &envelope);
	kc_message_unfile(ep, message);
	ep->events++;
	if (am.payload) {
		kc_am_run(ep, &am);
		kc_message_free(ep, message);
		return;
	}
	/* Naming the destination frees the message, while the handler still has the header. */
	if (am.header_len)
		am.header = memcpy(header, am.header, am.header_len);
	am.message = kc_message_claim(ep, message);
	kc_am_run(ep, &am);
}

void kc_am_run_due(struct kcomm_ep *ep)
{
	while (!kc_list_empty(&ep->am_due)) {
		struct kc_am_slot *slot = kc_list_first(&ep->am_due, struct kc_am_slot, due);

		if (!slot->handler || kc_list_empty(&slot->waiting))
			kc_list_remove(&slot->due);
		else if (kc_ids_reserve(&ep->claims, 1))
			return;
		else
			run_stored(ep, kc_list_first(&slot->waiting, struct kc_message, of_all));
	}
}
