// SPDX-License-Identifier: MIT
/*
 * Reads and writes, as tagged sends between the callers' buffers. The end that begins one asks
 * for each chunk by a signal, which the other checks against the memory that it has exposed.
 */
#include <stdlib.h>

#include "transport/carrier/private.h"

/* Bounds how long packets wait, and withdraw(). load.c has ofi_rxm send as much in one piece. */
#define CHUNK_MAX (16 * KC_MIB)

/* ---- Memory ---- */

static void put_loan(struct kc_loan *loan)
{
	if (--loan->users)
		return;
	kc_hub_release(kc_hub_of(loan->memory.transport), loan->registration);
	free(loan);
}

struct kc_memory *kc_bulk_register(struct kc_conn *conn, void *buf, size_t len, bool written,
				   bool exposed)
{
	struct kc_hub *hub = kc_hub_of(conn->transport);
	struct kc_loan *loan = malloc(sizeof(*loan));

	if (!loan)
		return NULL;
	*loan = (struct kc_loan){ .memory = { .transport = conn->transport, .key = ++hub->keys },
				  .buf = buf,
				  .len = len,
				  .written = written,
				  .exposed = exposed,
				  .users = 1 };
	if (!kc_hub_enrol(hub, buf, len, written, &loan->registration))
		HASH_ADD(hh, hub->by_key, memory.key, sizeof(uint64_t), loan);
	if (loan->hh.tbl)
		return &loan->memory;
	hub->transport.config.status->stats.fallbacks++;
	put_loan(loan);
	return NULL;
}

/* The peer may have all the bytes, and have said so, before the library completes the send. */
void kc_bulk_deregister(struct kc_memory *memory)
{
	struct kc_loan *loan = container_of(memory, struct kc_loan, memory);

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this entry */
	HASH_DELETE(hh, kc_hub_of(memory->transport)->by_key, loan);
	put_loan(loan);
}

/* ---- Legs ---- */

static void occupy(struct kc_pair *pair, struct kc_leg *leg, struct kc_loan *loan)
{
	leg->loan = loan;
	loan->users++;
	pair->busy_legs++;
}

static void vacate(struct kc_pair *pair, struct kc_leg *leg)
{
	put_loan(leg->loan);
	leg->loan = NULL;
	leg->transfer = NULL;
	pair->busy_legs--;
}

/* The tag is from the ticket of the end that began the transfer, and the number of its leg. */
static void aim(struct kc_leg *leg, char *buf, size_t len, uint64_t tag)
{
	leg->errand.buf = buf;
	leg->errand.len = len;
	leg->errand.tag = tag;
	leg->errand.registration = leg->loan->registration;
	leg->must_post = true;
}

static bool post(struct kc_pair *pair, struct kc_leg *leg)
{
	if (leg->must_post && pair->state == KC_LINK_OPEN && kc_pair_post(pair, &leg->errand))
		leg->must_post = false;
	return !leg->must_post;
}

/* A failure has shut the link. */
static bool has_moved(struct kc_pair *pair, const struct kc_leg *leg)
{
	return !leg->errand.posted && pair->state == KC_LINK_OPEN;
}

/* ---- Transfers that this end began ---- */

static void aim_next_chunk(struct kc_pair *pair, struct kc_leg *leg)
{
	size_t most = kc_min(CHUNK_MAX, pair->hub->carrier->send_max);

	aim(leg, leg->transfer->buf + leg->moved, kc_min(leg->transfer->len - leg->moved, most),
	    pair->ticket + (leg - pair->ours));
	leg->must_signal = true;
	leg->answers_due = leg->errand.kind == KC_ERRAND_SEND ? 2 : 0;
}

static bool ask(struct kc_pair *pair, struct kc_leg *leg)
{
	struct kc_signal signal = {
		.head = { .kind = leg->errand.kind == KC_ERRAND_SEND ? KC_HEAD_PUSH : KC_HEAD_PULL,
			  .control = leg - pair->ours,
			  .word = leg->errand.len },
		.key = leg->transfer->their_key,
		.address = leg->transfer->their_address + leg->moved,
	};

	if (leg->must_signal && kc_pair_signal(pair, &signal))
		leg->must_signal = false;
	return !leg->must_signal;
}

static bool pump_ours(struct kc_pair *pair, struct kc_leg *leg)
{
	struct kc_transfer *transfer = leg->transfer;
	bool writing = leg->errand.kind == KC_ERRAND_SEND;

	for (;;) {
		/* The receive is posted first, so that a library never has to buffer a chunk. */
		if ((!writing && !post(pair, leg)) || !ask(pair, leg))
			return false;
		if (leg->answers_due == 2)
			return true;
		if (!post(pair, leg))
			return false;
		if (!has_moved(pair, leg) || leg->answers_due)
			return true;
		if (leg->withdrawn || leg->moved + leg->errand.len == transfer->len)
			break;
		leg->moved += leg->errand.len;
		aim_next_chunk(pair, leg);
	}
	if (writing && !leg->withdrawn && !kc_pair_append(pair, transfer->control, transfer->word))
		return false;
	*pair->hub->carrier->counters.direct_bytes += leg->moved + leg->errand.len;
	if (!leg->withdrawn)
		kc_hub_upcall(pair->hub, done, transfer);
	pair->hub->moved = true;
	vacate(pair, leg);
	return true;
}

static bool begin(struct kc_pair *pair, struct kc_transfer *transfer, enum kc_errand_kind kind)
{
	struct kc_leg *leg = pair->ours;

	while (leg < pair->ours + KC_LEGS && leg->loan)
		leg++;
	if (leg == pair->ours + KC_LEGS || pair->state != KC_LINK_OPEN)
		return false;
	*leg = (struct kc_leg){ .errand.kind = kind, .transfer = transfer };
	occupy(pair, leg, container_of(transfer->memory, struct kc_loan, memory));
	aim_next_chunk(pair, leg);
	kc_pair_mark_due(pair);
	kc_hub_upcall(pair->hub, batched);
	return true;
}

bool kc_bulk_read(struct kc_conn *conn, struct kc_transfer *transfer)
{
	return begin(kc_pair_of(conn), transfer, KC_ERRAND_RECEIVE);
}

bool kc_bulk_write(struct kc_conn *conn, struct kc_transfer *transfer)
{
	return begin(kc_pair_of(conn), transfer, KC_ERRAND_SEND);
}

/* No library can stop half of a rendezvous, so a chunk that has begun needs the peer's progress. */
void kc_bulk_withdraw(struct kc_conn *conn, struct kc_transfer *transfer)
{
	struct kc_pair *pair = kc_pair_of(conn);

	for (struct kc_leg *leg = pair->ours; leg < pair->ours + KC_LEGS; leg++) {
		if (leg->transfer != transfer)
			continue;
		leg->withdrawn = true;
		if (leg->must_post && leg->must_signal)
			vacate(pair, leg);
		kc_pair_mark_due(pair);
		while (leg->transfer && !pair->over)
			kc_hub_step(pair->hub);
		if (leg->transfer)
			kc_pair_sever(pair);
	}
}

/* ---- Transfers that the peer began ---- */

static bool start_request(struct kc_pair *pair, struct kc_leg *leg)
{
	const struct kc_signal *request = &leg->request;
	bool written = request->head.kind == KC_HEAD_PUSH;
	size_t len = request->head.word, offset;
	struct kc_loan *loan;

	HASH_FIND(hh, pair->hub->by_key, &request->key, sizeof(request->key), loan);
	if (!loan || !loan->exposed || loan->written != written)
		return false;
	offset = request->address - (uintptr_t)loan->buf;
	if (!kc_within(offset, len, loan->len))
		return false;
	leg->requested = false;
	pair->busy_legs--;
	leg->errand.kind = written ? KC_ERRAND_RECEIVE : KC_ERRAND_SEND;
	leg->must_signal = written;
	occupy(pair, leg, loan);
	aim(leg, loan->buf + offset, len, pair->their_ticket + (leg - pair->theirs));
	return true;
}

static bool pump_theirs(struct kc_pair *pair, struct kc_leg *leg)
{
	const struct kc_signal answer = { .head = { .kind = KC_HEAD_ANSWER,
						    .control = leg - pair->theirs } };

	while (leg->loan || leg->requested) {
		if (!leg->loan && !start_request(pair, leg)) {
			kc_pair_reject(pair, "a request for memory that was not offered");
			return true;
		}
		if (!post(pair, leg) || (leg->must_signal && !kc_pair_signal(pair, &answer)))
			return false;
		leg->must_signal = false;
		if (!has_moved(pair, leg))
			return true;
		if (leg->errand.kind == KC_ERRAND_RECEIVE && !kc_pair_signal(pair, &answer))
			return false;
		*pair->hub->carrier->counters.direct_bytes += leg->errand.len;
		vacate(pair, leg);
	}
	return true;
}

bool kc_bulk_hear(struct kc_pair *pair, const struct kc_signal *signal)
{
	uint32_t number = signal->head.control;

	if (number >= KC_LEGS)
		return false;
	kc_pair_mark_due(pair);
	if (signal->head.kind == KC_HEAD_ANSWER && pair->ours[number].answers_due) {
		pair->ours[number].answers_due--;
		return true;
	}
	if (signal->head.kind > KC_HEAD_PUSH || pair->theirs[number].requested)
		return false;
	pair->theirs[number].request = *signal;
	pair->theirs[number].requested = true;
	pair->busy_legs++;
	return true;
}

/* ---- All of a pair's ---- */

bool kc_bulk_pump(struct kc_pair *pair)
{
	bool all = true;

	for (unsigned i = 0; i < KC_LEGS; i++) {
		all &= pump_theirs(pair, &pair->theirs[i]);
		if (pair->ours[i].loan)
			all &= pump_ours(pair, &pair->ours[i]);
	}
	return all;
}

void kc_bulk_cancel(struct kc_pair *pair)
{
	for (struct kc_leg *leg = pair->legs; leg < pair->legs + ARRAY_SIZE(pair->legs); leg++)
		if (leg->errand.posted && leg->errand.kind == KC_ERRAND_RECEIVE)
			kc_library(pair->hub, cancel, &leg->errand);
}

bool kc_bulk_is_posted(const struct kc_pair *pair)
{
	for (size_t i = 0; i < ARRAY_SIZE(pair->legs); i++)
		if (pair->legs[i].errand.posted)
			return true;
	return false;
}

void kc_bulk_drop(struct kc_pair *pair)
{
	for (struct kc_leg *leg = pair->legs; leg < pair->legs + ARRAY_SIZE(pair->legs); leg++)
		if (leg->loan)
			vacate(pair, leg);
}
