// SPDX-License-Identifier: MIT
/* Checks the messages that come by either way, and puts their frames in the mirror for core. */
#include "transport/carrier/private.h"

static struct kc_head *mirrored(struct kc_pair *pair, uint64_t position)
{
	return (struct kc_head *)(pair->mirror + position % KC_STREAM_RING);
}

/* A receipt that was held up on one way may be gigabytes older than those that came by the other. */
static bool take_receipt(struct kc_pair *pair, uint64_t taken)
{
	if (taken > pair->tail || taken % 8)
		return false;
	pair->taken = kc_max(pair->taken, taken);
	return true;
}

static bool take_frames(struct kc_pair *pair, const char *bytes, size_t len)
{
	while (len >= sizeof(struct kc_head)) {
		struct kc_head head, *place;
		size_t size;

		memcpy(&head, bytes, sizeof(head));
		size = kc_frame_size(head.len);
		if (head.kind != KC_HEAD_PACKET || head.len > KC_BODY_MAX || size > len ||
		    head.position % 8 || head.position > pair->head + KC_STREAM_RING - size)
			return false;
		place = mirrored(pair, head.position);
		if (head.position >= pair->head) {
			head.ticket = pair->ticket;
			*place = head;
			memcpy(place + 1, bytes + sizeof(head), head.len);
		}
		bytes += size;
		len -= size;
	}
	kc_hub_upcall(pair->hub, readable, &pair->conn);
	return !len;
}

static bool take(struct kc_pair *pair, const char *bytes, size_t len)
{
	struct kc_signal signal;

	if (len < sizeof(signal.head))
		return false;
	memcpy(&signal.head, bytes, sizeof(signal.head));
	if (!take_receipt(pair, signal.head.taken))
		return false;
	if (likely(signal.head.kind == KC_HEAD_PACKET))
		return take_frames(pair, bytes, len);
	if (len != sizeof(signal))
		return false;
	memcpy(&signal, bytes, sizeof(signal));
	return signal.head.kind == KC_HEAD_RECEIPT || kc_bulk_hear(pair, &signal);
}

void kc_pair_hear(struct kc_pair *pair, const char *bytes, size_t len)
{
	pair->hub->moved = true;
	if (unlikely(!take(pair, bytes, len)))
		kc_pair_reject(pair, "a malformed message");
}

static struct kc_pair *find_pair(struct kc_hub *hub, uint64_t ticket)
{
	if (unlikely(!hub->last_heard || hub->last_heard->ticket != ticket))
		HASH_FIND(hh, hub->by_ticket, &ticket, sizeof(ticket), hub->last_heard);
	return hub->last_heard;
}

void kc_carrier_hear(struct kc_carrier *carrier, const void *bytes, size_t len)
{
	struct kc_hub *hub = carrier->hub;
	struct kc_pair *pair = NULL;
	struct kc_head head;

	if (likely(len >= sizeof(head))) {
		memcpy(&head, bytes, sizeof(head));
		pair = find_pair(hub, head.ticket);
	}
	if (unlikely(!pair)) {
		hub->transport.config.status->stats.stray_messages++;
		return;
	}
	*carrier->counters.received_bytes += len;
	if (unlikely(pair->state != KC_LINK_OPEN))
		kc_pair_greet(pair, head.open);
	kc_pair_hear(pair, bytes, len);
}

bool kc_pair_peek(struct kc_conn *conn, struct kc_packet *packet)
{
	struct kc_pair *pair = kc_pair_of(conn);
	const struct kc_head *head = mirrored(pair, pair->head);

	/* What an earlier lap left there lacks the ticket, or has another position. */
	if (head->ticket != pair->ticket || head->position != pair->head || head->len > KC_BODY_MAX)
		return false;
	*packet = (struct kc_packet){ head->control, head->len, head->word, head + 1 };
	return true;
}

void kc_pair_advance(struct kc_conn *conn)
{
	struct kc_pair *pair = kc_pair_of(conn);

	pair->head += kc_frame_size(mirrored(pair, pair->head)->len);
	if (pair->head - pair->told >= KC_RECEIPT_EVERY)
		kc_pair_mark_due(pair);
}
