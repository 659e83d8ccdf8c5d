// SPDX-License-Identifier: MIT
/* Sends and receives in every form. A message's length and bytes follow from its number. */
#include "chaos.h"

#define LOOKAHEAD 2 /* how far exact receives may run ahead of their sends */

static uint32_t turns;

/* Payloads that the handler, perhaps on another thread, has left for the main one to fetch. */
static struct kcomm_am offers[LETTERS];
static _Atomic size_t offers_made;
static size_t offers_taken;

static uint64_t id_of(int from, int to, enum stream stream, uint64_t number)
{
	return agreed(2 + (from * PLAYERS_MAX + to) * STREAMS + stream, number);
}

static size_t len_of(int from, int to, enum stream stream, uint64_t number)
{
	return stream == NOTIFIED ? 0 : size_for(id_of(from, to, stream, number), MAX_SIZE);
}

static size_t header_len_of(uint64_t id)
{
	return id & 1 ? id % (KCOMM_AM_HEADER_LEN + 1) : 0;
}

/* ---- Sending ---- */

static struct letter *letter_of(const struct op *op)
{
	return &ledger->pairs[rank][op->peer].letters[op->stream][op->number];
}

struct letter *letter_begin(struct op *op, enum stream stream)
{
	op->stream = stream;
	op->number = ledger->pairs[rank][op->peer].posted[stream];
	if (op->number == LETTERS)
		return NULL;
	letter_of(op)->sending = POSTED;
	return letter_of(op);
}

void letter_post(struct op *op, struct kcomm_op *post)
{
	post->channel = op->stream == ACTIVE ? 0 : op->stream;
	post->tag = op->number;
	if (op_post(op, post))
		ledger->pairs[rank][op->peer].posted[op->stream]++;
	else
		letter_of(op)->sending = UNSENT;
}

void letter_finish(struct op *op)
{
	int error = op->status.error;

	letter_of(op)->sending = !error ? SENT : error == -ECANCELED ? WITHDRAWN : FAILED;
	ledger->tally.sends += !error;
	ledger->tally.cancelled_sends += error == -ECANCELED;
}

static unsigned choose_send_flags(enum stream stream, size_t len)
{
	unsigned flags = one_in(8) ? KCOMM_PROMPT : 0;

	if (len <= KCOMM_EAGER_LEN && one_in(6))
		return flags | KCOMM_INJECT;
	if (one_in(6))
		flags |= stream != ACTIVE && one_in(2) ? KCOMM_SYNC : KCOMM_DELIVERY;
	return flags | (one_in(8) ? KCOMM_NOWAIT : 0);
}

void send_something(int to)
{
	enum stream stream = (enum stream[]){ EXACT, WILD, ACTIVE }[roll(3)];
	struct op *op = op_new(to, "send", to, letter_finish);
	struct kcomm_op post = { .opcode = KCOMM_OP_SEND };
	uint8_t header[KCOMM_AM_HEADER_LEN];
	uint64_t id;
	size_t len;

	if (!op)
		return;
	if (!letter_begin(op, stream)) {
		op->what = NULL;
		return;
	}
	id = id_of(rank, to, stream, op->number);
	len = len_of(rank, to, stream, op->number);
	post.flags = choose_send_flags(stream, len) | (id & 1 ? KCOMM_DATA : 0);
	post.data = id;
	if (stream == ACTIVE) {
		post.opcode = KCOMM_OP_AM;
		post.flags |= KCOMM_DATA;
		post.data = op->number;
		post.header_len = header_len_of(id);
		post.header = fill(header, post.header_len, ~id);
	}
	op->cancellable = one_in(2);
	op_buffer(op, &post, len);
	layout_fill(&op->layout, id);
	letter_post(op, &post);
	if (op->what && post.flags & KCOMM_INJECT) {
		poison(op->layout.area, op->layout.area_len);
		ledger->tally.injects++;
	}
}

/* ---- Arrivals ---- */

/* Checks that such a message was sent, and returns its id. */
static uint64_t identify(int from, enum stream stream, uint64_t number, size_t len)
{
	CHECK(from >= 0 && from < plan.players && number < LETTERS);
	CHECK(ledger->pairs[from][rank].letters[stream][number].sending != UNSENT);
	EQ(len, len_of(from, rank, stream, number));
	return id_of(from, rank, stream, number);
}

static void note_arrival(int from, enum stream stream, uint64_t number, uint32_t turn)
{
	struct letter *letter = &ledger->pairs[from][rank].letters[stream][number];

	letter->turn = turn;
	if (atomic_exchange(&letter->arrived, true))
		fail("message %" PRIu64 " of stream %d from rank %d arrived twice", number, stream,
		     from);
	ledger->tally.receives++;
	ledger->tally.active_messages += stream == ACTIVE;
}

/* Checks all but the bytes. Returns how many of them the buffer should have, and their seed. */
static size_t accept_message(const struct op *op, const struct kcomm_status *status, size_t room,
			     uint64_t *id)
{
	uint64_t number = op->stream == ACTIVE ? op->number : status->tag;

	*id = identify(status->peer, op->stream, number, status->len);
	EQ(status->error, status->len > room ? -EMSGSIZE : 0);
	if (op->stream == NOTIFIED) {
		CHECK(status->flags & KCOMM_NOTIFY);
		check_notified(status->peer, status->data);
	} else if (op->stream != ACTIVE) {
		EQ(!!(status->flags & KCOMM_DATA), *id & 1);
		CHECK(!(*id & 1) || status->data == *id);
	}
	note_arrival(status->peer, op->stream, number, op->turn);
	ledger->tally.truncations += status->len > room;
	ledger->tally.wildcards += op->peer == KCOMM_ANY_PEER;
	return status->len < room ? status->len : room;
}

static void finish_receive(struct op *op)
{
	uint64_t id = 0;
	size_t len = 0;

	if (op->status.error == -ECONNRESET)
		return;
	if (op->status.error != -ECANCELED)
		len = accept_message(op, &op->status, op->layout.len, &id);
	layout_check(&op->layout, len, id);
}

static void finish_exact(struct op *op)
{
	if (op->status.error == -ECANCELED)
		ledger->pairs[op->peer][rank].letters[EXACT][op->number].awaited = false;
	else if (op->status.error != -ECONNRESET)
		EQ(op->status.tag, op->number);
	finish_receive(op);
}

static void take_part(struct op *op, const struct kcomm_status *status)
{
	const uint8_t *end = op->layout.area + op->layout.origin + op->layout.len;
	uint64_t id;
	size_t len;

	if (status->error == -ECONNRESET)
		return;
	len = accept_message(op, status, end - (uint8_t *)status->buf, &id);
	check_pattern(status->buf, len, id);
	ledger->tally.multi_parts++;
}

static void finish_multi(struct op *op)
{
	size_t end = op->layout.origin + op->layout.len;

	check_poison(op->layout.area + end, op->layout.area_len - end);
}

/* ---- Receiving ---- */

static void post_receive(struct op *op, struct kcomm_op *post, size_t len)
{
	op_buffer(op, post, one_in(16) ? roll(len + 1) : len + roll(9));
	CHECK(op_post(op, post));
}

/* A claim or an offer. NAMED has room, since these wait for nothing but the bytes. */
static void receive_named(int from, enum stream stream, uint32_t number, uint32_t turn,
			  void *message)
{
	struct op *op = op_new(NAMED, "receive by handle", from, finish_receive);

	CHECK(op);
	op->stream = stream;
	op->number = number;
	op->turn = turn;
	post_receive(op, OP(RECV, .message = message), len_of(from, rank, stream, number));
}

static void receive_exact(int from)
{
	struct pair *pair = &ledger->pairs[from][rank];
	uint32_t number = 0, end = pair->posted[EXACT] + LOOKAHEAD;
	struct letter *letters = pair->letters[EXACT];
	struct op *op;

	while (number < end && number < LETTERS &&
	       (letters[number].awaited || letters[number].sending >= WITHDRAWN))
		number++;
	if (number == end || number == LETTERS)
		return;
	op = op_new(INCOMING, "receive", from, finish_exact);
	if (!op)
		return;
	letters[number].awaited = op->cancellable = true;
	op->number = number;
	post_receive(op, OP(RECV, .tag = number), len_of(from, rank, EXACT, number));
}

static void finish_probe(struct op *op)
{
	const struct kcomm_status *status = &op->status;

	if (status->error)
		return;
	identify(status->peer, op->stream, status->tag, status->len);
	ledger->tally.probes++;
	if (!op->word)
		return;
	ledger->tally.claims++;
	receive_named(status->peer, op->stream, status->tag, op->turn, status->buf);
}

/* Its tag is open, and often its source too. */
static void receive_any(int from, enum stream stream)
{
	struct op *op = op_new(INCOMING, "wildcard", from, finish_receive);
	struct kcomm_op *post = OP(RECV, .channel = stream, .ignore = UINT64_MAX);
	uint64_t form = roll(6);

	if (!op)
		return;
	op->stream = stream;
	op->turn = ++turns;
	op->cancellable = true;
	if (form == 0) {
		op->part = take_part;
		op->finish = finish_multi;
		op->telling = one_in(2) ? BY_QUEUE : BY_HANDLER;
		post->flags = KCOMM_MULTI;
		op_buffer(op, post, 1 + roll(256 * KIB));
		CHECK(op_post(op, post));
	} else if (form <= 2) {
		op->word = form == 2;
		op->finish = finish_probe;
		post->opcode = KCOMM_OP_PROBE;
		post->flags = (op->word ? KCOMM_CLAIM : 0) | (one_in(2) ? KCOMM_NOWAIT : 0);
		op_post(op, post);
	} else {
		post_receive(op, post, stream == NOTIFIED ? 0 : one_in(16) ? MAX_SIZE : 64 * KIB);
	}
}

/* ---- Active messages ---- */

static void on_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	static uint32_t handled;
	uint64_t id = identify(am->peer, ACTIVE, am->data, am->len);

	EQ(am->header_len, header_len_of(id));
	check_pattern(am->header, am->header_len, ~id);
	if (am->payload) {
		check_pattern(am->payload, am->len, id);
		note_arrival(am->peer, ACTIVE, am->data, ++handled);
		return;
	}
	ledger->pairs[am->peer][rank].letters[ACTIVE][am->data].turn = ++handled;
	offers[offers_made % COUNT(offers)] = *am;
	offers_made++;
}

void messages_open(void)
{
	OK(kcomm_am_register(ep, 0, on_am, NULL));
}

static bool take_offer(void)
{
	const struct kcomm_am *am = &offers[offers_taken % COUNT(offers)];

	if (offers_taken == offers_made)
		return false;
	receive_named(am->peer, ACTIVE, am->data,
		      ledger->pairs[am->peer][rank].letters[ACTIVE][am->data].turn, am->message);
	offers_taken++;
	return true;
}

/* ---- The moves ---- */

void receive_something(void)
{
	int from = (int)roll(plan.players);

	/* Each receive that is posted may turn into one by handle. */
	if (ops_pending(INCOMING) + ops_pending(NAMED) >= DEPTH || (one_in(2) && take_offer()))
		return;
	if (one_in(2))
		receive_exact(from);
	else
		receive_any(one_in(2) ? from : KCOMM_ANY_PEER, one_in(8) ? NOTIFIED : WILD);
}

bool sweep(int from)
{
	for (enum stream stream = 0; stream < ACTIVE; stream++) {
		struct kcomm_req req;
		int error =
			kcomm_post(ep,
				   OP(PROBE, .peer = from, .channel = stream, .ignore = UINT64_MAX,
				      .flags = KCOMM_CLAIM | KCOMM_NOWAIT),
				   &req);

		error = error ?: kcomm_wait(ep, &req, FOREVER);
		if (error == -EAGAIN || error == -ECONNRESET)
			continue;
		OK(error);
		receive_named(from, stream, req.status.tag, ++turns, req.status.buf);
		return true;
	}
	GE(kcomm_progress(ep), 0);
	return take_offer();
}
