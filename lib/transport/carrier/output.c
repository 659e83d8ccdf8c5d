// SPDX-License-Identifier: MIT
/*
 * Writes frames, and sends them and signals by the library or the side. A pair's first packet
 * after a flush goes at once; those that follow share a message.
 */
#include "transport/carrier/private.h"

#define RUN_MAX (8 * KC_KIB) /* of several frames: what libraries send in one piece */
#define RETRY_MIN_NS (200 * KC_US)
#define OPEN_RETRY_MIN_NS (50 * KC_MS)
#define RETRY_MAX_NS (2 * KC_SECOND)

_Static_assert(sizeof(struct kc_head) + KC_BODY_MAX <= KC_CARRIER_MESSAGE_MAX, "a frame fits");

static struct kc_head *frame_at(struct kc_pair *pair, uint64_t position)
{
	return (struct kc_head *)(pair->out.ring + position % KC_STREAM_RING);
}

static void stamp(struct kc_pair *pair, struct kc_head *head)
{
	head->ticket = pair->their_ticket;
	head->taken = pair->head;
	head->open = pair->state == KC_LINK_OPEN;
}

/* ---- By the library ---- */

/* Backs off. While a link is still being made, each try dials a peer that may be gone. */
static kc_cold void note_refusal(struct kc_pair *pair)
{
	int64_t now_ns = kc_now_ns(), age_ns, pause_ns;

	pair->refused_ns = pair->refused_ns ?: now_ns;
	age_ns = now_ns - pair->refused_ns;
	pause_ns = (int64_t)(pair->state == KC_LINK_OPEN ? kc_max(2 * age_ns, OPEN_RETRY_MIN_NS) :
							   kc_max(age_ns / 4, RETRY_MIN_NS));
	if (pair->retry_ns <= now_ns)
		pair->retry_ns = now_ns + (int64_t)kc_min(pause_ns, RETRY_MAX_NS);
}

bool kc_pair_post(struct kc_pair *pair, struct kc_errand *errand)
{
	struct kc_hub *hub = pair->hub;

	errand->route = &pair->route;
	errand->posted = true;
	if (unlikely(!kc_library(hub, post, errand))) {
		errand->posted = false;
		note_refusal(pair);
		return false;
	}
	pair->refused_ns = pair->retry_ns = 0;
	hub->moved = true;
	if (unlikely(hub->armed))
		kc_hub_upcall(hub, stirred);
	return true;
}

void kc_carrier_complete(struct kc_errand *errand, const char *failure)
{
	struct kc_pair *pair = container_of(errand->route, struct kc_pair, route);

	errand->posted = false;
	if (errand->kind != KC_ERRAND_MESSAGE && !pair->over)
		kc_pair_mark_due(pair);
	if (unlikely(failure))
		kc_carrier_lose(errand->route, failure);
}

static struct kc_letter *spare_letter(struct kc_pair *pair)
{
	for (unsigned i = 0; i < KC_LETTERS; i++)
		if (!pair->letters[i].errand.posted)
			return &pair->letters[i];
	return NULL;
}

static bool send_letter(struct kc_pair *pair, struct kc_letter *letter, struct kc_head *head,
			size_t len)
{
	uint64_t told = pair->head;

	stamp(pair, head);
	letter->errand.kind = KC_ERRAND_MESSAGE;
	letter->errand.buf = head;
	letter->errand.len = len;
	letter->errand.registration = pair->registration;
	if (!kc_pair_post(pair, &letter->errand))
		return false;
	pair->told = told;
	kc_hub_plan_audit(pair->hub);
	*pair->hub->carrier->counters.sent_bytes += len;
	return true;
}

bool kc_pair_signal(struct kc_pair *pair, const struct kc_signal *signal)
{
	struct kc_letter *letter = pair->state == KC_LINK_SHUT ? NULL : spare_letter(pair);
	struct kc_signal *copy;

	if (!letter)
		return false;
	copy = &pair->out.signals[letter - pair->letters];
	*copy = *signal;
	letter->holds = UINT64_MAX;
	return send_letter(pair, letter, &copy->head, sizeof(*copy));
}

/* Of the frames at sent that lie in one piece and may share a message. */
static size_t run_len(struct kc_pair *pair)
{
	size_t len = 0, room = KC_STREAM_RING - pair->sent % KC_STREAM_RING;

	while (pair->sent + len < pair->tail && len < room) {
		size_t size = kc_frame_size(frame_at(pair, pair->sent + len)->len);

		if (len && len + size > RUN_MAX)
			break;
		len += size;
	}
	return len;
}

static bool send_frames(struct kc_pair *pair)
{
	while (pair->sent < pair->tail) {
		struct kc_letter *letter = spare_letter(pair);
		size_t len = run_len(pair);
		uint64_t end = pair->sent + len;

		if (!letter)
			break;
		letter->holds = pair->sent;
		if (!send_letter(pair, letter, frame_at(pair, pair->sent), len))
			break;
		pair->sent = kc_max(pair->sent, end);
	}
	pair->stalled = pair->sent < pair->tail;
	return !pair->stalled;
}

/* ---- By the side ---- */

static bool send_aside(struct kc_pair *pair, const void *message, size_t len)
{
	const struct kc_transport_ops *side = pair->hub->side->ops;
	void *room = side->reserve(pair->side, len);

	if (!room)
		return false;
	stamp(pair, memcpy(room, message, len));
	side->commit(pair->side, KC_SIDE_MESSAGE, 0, len);
	pair->hub->side_batched = true;
	pair->told = pair->told_aside = pair->head;
	return true;
}

static bool copy_frames(struct kc_pair *pair)
{
	pair->copied = kc_max(pair->copied, pair->taken);
	while (pair->copied < pair->copy_until) {
		const struct kc_head *head = frame_at(pair, pair->copied);

		if (head->position != pair->copied || head->len > KC_BODY_MAX) {
			kc_pair_reject(pair, "a receipt for part of a packet");
			return true;
		}
		if (!send_aside(pair, head, kc_frame_size(head->len)))
			return false;
		pair->copied += kc_frame_size(head->len);
	}
	return true;
}

/* ---- Either ---- */

static bool send_receipts(struct kc_pair *pair)
{
	static const struct kc_signal receipt = { .head.kind = KC_HEAD_RECEIPT };

	if (pair->head - pair->told >= KC_RECEIPT_EVERY && pair->state == KC_LINK_OPEN)
		pair->owes_receipt = true;
	else if (pair->head - pair->told >= KC_RECEIPT_EVERY)
		pair->owes_side_receipt = true;
	if (pair->owes_side_receipt && send_aside(pair, &receipt, sizeof(receipt)))
		pair->owes_side_receipt = false;
	if (!pair->owes_receipt || pair->state == KC_LINK_UNNAMED || pair->state == KC_LINK_SHUT)
		return !pair->owes_side_receipt;
	if (pair->state == KC_LINK_NAMED && kc_now_ns() < pair->retry_ns)
		return false;
	pair->owes_receipt = !kc_pair_signal(pair, &receipt);
	return !pair->owes_receipt && !pair->owes_side_receipt;
}

void kc_pair_pump(struct kc_pair *pair)
{
	bool all = true;

	/* First: what the library brings while it is called may make the pair due again. */
	kc_list_remove(&pair->due);
	if (unlikely(pair->over))
		return;
	if (unlikely(!pair->introduced) && !kc_pair_introduce(pair)) {
		kc_pair_mark_due(pair);
		return;
	}
	if (likely(pair->state == KC_LINK_OPEN))
		all &= send_frames(pair);
	if (pair->busy_legs && pair->state == KC_LINK_OPEN)
		all &= kc_bulk_pump(pair) && send_frames(pair);
	if (unlikely(pair->copied < pair->copy_until))
		all &= copy_frames(pair);
	all &= send_receipts(pair);
	if (!all)
		kc_pair_mark_due(pair);
}

/* ---- Packets ---- */

static bool has_room(struct kc_pair *pair, size_t size)
{
	uint64_t oldest;

	if (likely(pair->tail + size <= pair->limit))
		return true;
	oldest = kc_min(pair->taken, pair->sent);
	for (unsigned i = 0; i < KC_LETTERS; i++)
		if (pair->letters[i].errand.posted)
			oldest = kc_min(oldest, pair->letters[i].holds);
	pair->limit = oldest + KC_STREAM_RING;
	return pair->tail + size <= pair->limit;
}

/* A packet that had to wait here could outstay the call that sent it. */
static kc_cold bool is_flowing(struct kc_pair *pair, size_t size)
{
	kc_pair_pump(pair);
	if (pair->state == KC_LINK_OPEN)
		return !pair->stalled;
	return pair->introduced && pair->copied >= pair->copy_until &&
	       pair->hub->side->ops->reserve(pair->side, size);
}

void *kc_pair_reserve(struct kc_conn *conn, size_t len)
{
	struct kc_pair *pair = kc_pair_of(conn);
	size_t size = kc_frame_size(len);

	if (unlikely(pair->state != KC_LINK_OPEN || pair->stalled) && !is_flowing(pair, size))
		return NULL;
	return likely(has_room(pair, size)) ? frame_at(pair, pair->tail) + 1 : NULL;
}

static void append(struct kc_pair *pair, uint32_t control, uint64_t word, size_t len)
{
	*frame_at(pair, pair->tail) = (struct kc_head){ .kind = KC_HEAD_PACKET,
							.len = len,
							.position = pair->tail,
							.word = word,
							.control = control };
	pair->tail += kc_frame_size(len);
	if (unlikely(pair->state != KC_LINK_OPEN))
		pair->copy_until = pair->sent = pair->tail;
}

bool kc_pair_append(struct kc_pair *pair, uint32_t control, uint64_t word)
{
	if (!has_room(pair, kc_frame_size(0)))
		return false;
	append(pair, control, word, 0);
	return true;
}

void kc_pair_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len)
{
	struct kc_pair *pair = kc_pair_of(conn);
	struct kc_hub *hub = pair->hub;

	append(pair, control, word, len);
	if (unlikely(pair->state != KC_LINK_OPEN)) {
		kc_pair_pump(pair);
	} else if ((!hub->corked && pair->turn != hub->turn) ||
		   pair->tail - pair->sent >= RUN_MAX) {
		pair->turn = hub->turn;
		if (!send_frames(pair))
			kc_pair_mark_due(pair);
		/* A ring is too long to stay in the cache, and an answer may soon be on its way. */
		__builtin_prefetch((char *)frame_at(pair, pair->tail) + KC_LINE, 1);
		__builtin_prefetch(pair->mirror + pair->head % KC_STREAM_RING + KC_LINE, 1);
	} else {
		kc_pair_mark_due(pair);
	}
	if (!hub->corked && !kc_list_empty(&pair->due))
		kc_hub_upcall(hub, batched);
}

/* ---- What the library may not deliver ---- */

bool kc_pair_audit(struct kc_pair *pair)
{
	pair->copy_until = kc_max(pair->copy_until, pair->audited);
	pair->audited = pair->tail;
	/* The peer waits for room only if it has sent so much since it last had a receipt. */
	if (pair->head - pair->told_aside >= KC_RECEIPT_EVERY)
		pair->owes_side_receipt = true;
	kc_pair_mark_due(pair);
	return pair->tail > kc_max(pair->taken, pair->copy_until);
}

bool kc_pair_finish(struct kc_conn *conn)
{
	struct kc_pair *pair = kc_pair_of(conn);

	if (pair->over || !pair->tail)
		return true;
	if (!pair->finishing)
		pair->copy_until = pair->tail;
	pair->finishing = true;
	return copy_frames(pair) && pair->hub->side->ops->finish(pair->side);
}
