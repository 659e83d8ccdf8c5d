// SPDX-License-Identifier: MIT
/* The life of a pair: meeting by the side, opening the library's link, and parting. */
#include <stdio.h>
#include <sys/mman.h>

#include "transport/carrier/private.h"
#include "util/random.h"

#define SIDE_POLLS 256
#define LAST_POLLS 64
#define DOOM_NS KC_SECOND /* a peer that closes breaks the link too, and the side will say so */
#define SEVER_NS (100 * KC_MS)

static void set_state(struct kc_pair *pair, enum kc_link_state state)
{
	bool open = state == KC_LINK_OPEN;

	pair->hub->unopened += (pair->state == KC_LINK_OPEN) - open;
	pair->state = state;
	pair->conn.packets_only = !open;
	pair->refused_ns = pair->retry_ns = 0;
}

struct kc_conn *kc_pair_attach(struct kc_transport *transport, const struct kc_address *address)
{
	struct kc_hub *hub = kc_hub_of(transport);
	struct kc_pair *pair = mmap(NULL, sizeof(*pair), PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pair == MAP_FAILED)
		return NULL;
	if (!kc_random(&pair->ticket, sizeof(pair->ticket)))
		pair->side = hub->side->ops->attach(hub->side, address);
	if (pair->side)
		HASH_ADD(hh, hub->by_ticket, ticket, sizeof(pair->ticket), pair);
	if (!pair->side || !pair->hh.tbl) {
		if (pair->side)
			hub->side->ops->detach(pair->side);
		munmap(pair, sizeof(*pair));
		return NULL;
	}
	pair->conn = (struct kc_conn){ .transport = transport, .packets_only = true };
	pair->hub = hub;
	pair->side->owner = pair;
	pair->leads = transport->config.address->name.id < address->name.id;
	pair->turn = hub->turn - 1;
	kc_list_init(&pair->due);
	kc_list_init(&pair->unread);
	kc_list_init(&pair->ending);
	kc_list_append(&hub->pairs, &pair->all);
	hub->unopened++;
	return &pair->conn;
}

/* ---- Meeting ---- */

static void begin(struct kc_pair *pair)
{
	if (pair->state != KC_LINK_OPEN)
		pair->conn.status->transport = KC_TRANSPORT_TCP;
	kc_pair_mark_due(pair);
}

int kc_pair_connect(struct kc_conn *conn, bool sending)
{
	struct kc_pair *pair = kc_pair_of(conn);
	int err = pair->hub->side->ops->connect(pair->side, true);

	begin(pair);
	kc_pair_introduce(pair);
	return err;
}

bool kc_pair_introduce(struct kc_pair *pair)
{
	const struct kc_carrier *carrier = pair->hub->carrier;
	struct kc_transport *side = pair->hub->side;
	void *room = pair->introduced ? NULL : side->ops->reserve(pair->side, carrier->name_len);

	if (!room)
		return pair->introduced;
	memcpy(room, carrier->name, carrier->name_len);
	side->ops->commit(pair->side, KC_SIDE_NAME, pair->ticket, carrier->name_len);
	/* So that the packet after it is the first of its turn, and leaves at once. */
	pair->hub->moved |= side->ops->flush(side);
	pair->introduced = pair->conn.used = true;
	return true;
}

static void learn_name(struct kc_pair *pair, const struct kc_packet *packet)
{
	const char *failure;
	int err =
		kc_hub_enrol(pair->hub, &pair->out, sizeof(pair->out), false, &pair->registration);

	pair->their_ticket = packet->word;
	failure = err ? kcomm_last_error() :
			kc_library(pair->hub, connect, &pair->route, packet->body, packet->len);
	if (failure) {
		kc_carrier_lose(&pair->route, failure);
		return;
	}
	pair->routed = true;
	set_state(pair, KC_LINK_NAMED);
	pair->owes_receipt |= pair->leads || pair->heard;
	kc_pair_mark_due(pair);
}

void kc_pair_greet(struct kc_pair *pair, bool their_end_is_open)
{
	if (!pair->heard) {
		pair->heard = pair->owes_receipt = true;
		kc_pair_mark_due(pair);
	}
	if (pair->state != KC_LINK_NAMED || !(pair->leads || their_end_is_open))
		return;
	set_state(pair, KC_LINK_OPEN);
	pair->conn.status->transport = pair->hub->transport.id;
	pair->hub->side_polls = SIDE_POLLS;
	++*pair->hub->carrier->counters.links;
}

/* ---- Ends ---- */

void kc_pair_end(struct kc_pair *pair, bool orderly)
{
	if (pair->over)
		return;
	pair->over = true;
	pair->orderly = orderly;
	kc_list_append(&pair->hub->ending, &pair->ending);
	pair->hub->side_polls = SIDE_POLLS;
}

void kc_pair_reject(struct kc_pair *pair, const char *what)
{
	if (pair->over)
		return;
	snprintf(pair->cause, sizeof(pair->cause), "it sent %s", what);
	kc_log(KCOMM_LOG_ERROR, "dropping a peer: %s", pair->cause);
	kc_pair_end(pair, false);
}

void kc_carrier_lose(struct kc_route *route, const char *failure)
{
	struct kc_pair *pair = container_of(route, struct kc_pair, route);

	if (pair->over || pair->state == KC_LINK_SHUT)
		return;
	snprintf(pair->cause, sizeof(pair->cause), "%s", failure);
	pair->doom_ns = kc_transport_schedule(&pair->hub->transport, kc_now_ns() + DOOM_NS);
	pair->was_open = pair->state == KC_LINK_OPEN;
	set_state(pair, KC_LINK_SHUT);
	pair->copy_until = pair->sent = pair->tail;
	kc_pair_mark_due(pair);
}

void kc_pair_condemn(struct kc_pair *pair)
{
	pair->doom_ns = 0;
	if (pair->was_open) {
		kc_pair_end(pair, false);
		return;
	}
	kc_log(KCOMM_LOG_WARN, "%s cannot reach a peer, whose messages go over TCP instead: %s",
	       kc_transport_names[pair->hub->transport.id], pair->cause);
	pair->hub->transport.config.status->stats.fallbacks++;
	pair->cause[0] = '\0';
}

static void drain(struct kc_hub *hub)
{
	for (unsigned i = 0; i < LAST_POLLS && kc_library(hub, poll); i++)
		continue;
}

void kc_pair_sever(struct kc_pair *pair)
{
	struct kc_hub *hub = pair->hub;
	int64_t deadline_ns = kc_now_ns() + SEVER_NS;

	set_state(pair, KC_LINK_SHUT);
	if (!pair->routed)
		return;
	pair->routed = false;
	drain(hub);
	kc_bulk_cancel(pair);
	kc_library(hub, disconnect, &pair->route);
	/* A rendezvous whose other half is gone may never complete, but it moves no more bytes. */
	while (kc_bulk_is_posted(pair) && kc_now_ns() < deadline_ns)
		if (!kc_library(hub, poll))
			kc_nap(KC_MS);
	kc_bulk_drop(pair);
	hub->moved = true;
	kc_hub_upcall(hub, stirred);
}

static bool is_posted(const struct kc_pair *pair)
{
	for (unsigned i = 0; i < KC_LETTERS; i++)
		if (pair->letters[i].errand.posted)
			return true;
	return kc_bulk_is_posted(pair);
}

void kc_hub_free_relics(struct kc_hub *hub, bool all)
{
	struct kc_pair *pair;

	kc_list_for_each(pair, &hub->relics, all) {
		if (!all && is_posted(pair))
			continue;
		kc_list_remove(&pair->all);
		munmap(pair, sizeof(*pair));
	}
}

void kc_pair_detach(struct kc_conn *conn)
{
	struct kc_pair *pair = kc_pair_of(conn);
	struct kc_hub *hub = pair->hub;

	/* libfabric 1.17 crashes if a connection is closed under a read that then completes. */
	for (unsigned i = 0; i < KC_LEGS && !pair->over; i++)
		if (pair->ours[i].transfer)
			kc_bulk_withdraw(conn, pair->ours[i].transfer);
	/* What the side has room for still arrives. */
	kc_pair_finish(conn);
	hub->side->ops->detach(pair->side);
	pair->over = true;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this entry */
	HASH_DELETE(hh, hub->by_ticket, pair);
	hub->last_heard = NULL;
	kc_pair_sever(pair);
	kc_hub_release(hub, pair->registration);
	hub->unopened--;
	kc_list_remove(&pair->due);
	kc_list_remove(&pair->unread);
	kc_list_remove(&pair->ending);
	kc_list_remove(&pair->all);
	kc_list_append(&hub->relics, &pair->all);
	kc_hub_free_relics(hub, false);
}

/* ---- What the side brings ---- */

static void read_packets(struct kc_pair *pair)
{
	const struct kc_transport_ops *side = pair->hub->side->ops;
	struct kc_packet packet;

	kc_list_remove(&pair->unread);
	pair->hub->side_polls = SIDE_POLLS;
	for (; side->peek(pair->side, &packet); side->advance(pair->side)) {
		if (packet.control == KC_SIDE_MESSAGE)
			kc_pair_hear(pair, packet.body, packet.len);
		else if (packet.control == KC_SIDE_NAME && pair->state == KC_LINK_UNNAMED)
			learn_name(pair, &packet);
		else
			kc_pair_reject(pair, "a malformed packet");
	}
}

static void report_end(struct kc_pair *pair)
{
	struct kc_hub *hub = pair->hub;

	/* What a peer sent before it died may have come by now. */
	drain(hub);
	kc_list_remove(&pair->ending);
	pair->conn.used |= pair->side->used;
	pair->conn.cause = pair->orderly     ? NULL :
			   pair->side->cause ?:
					       (*pair->cause ? pair->cause : NULL);
	hub->moved = true;
	kc_hub_upcall(hub, ended, &pair->conn, pair->orderly);
}

void kc_hub_read_side(struct kc_hub *hub)
{
	while (!kc_list_empty(&hub->unread))
		read_packets(kc_list_first(&hub->unread, struct kc_pair, unread));
	while (!kc_list_empty(&hub->ending))
		report_end(kc_list_first(&hub->ending, struct kc_pair, ending));
}

static struct kc_conn *on_accepted(void *core, struct kc_transport *side,
				   const struct kc_address *address)
{
	struct kc_hub *hub = core;
	struct kc_conn *conn = kc_hub_upcall(hub, accepted, &hub->transport, address);

	if (!conn)
		return NULL;
	conn->used = true;
	begin(kc_pair_of(conn));
	return kc_pair_of(conn)->side;
}

static void on_ended(void *core, struct kc_conn *side, bool orderly)
{
	kc_pair_end(side->owner, orderly);
}

static void on_recall(void *core, int64_t delay_ns)
{
	kc_hub_upcall((struct kc_hub *)core, recall, delay_ns);
}

static void on_stirred(void *core)
{
	kc_hub_upcall((struct kc_hub *)core, stirred);
}

static void on_readable(void *core, struct kc_conn *side)
{
	kc_list_include(&((struct kc_hub *)core)->unread, &((struct kc_pair *)side->owner)->unread);
}

static void on_batched(void *core)
{
	struct kc_hub *hub = core;

	hub->side_batched = true;
	kc_hub_upcall(hub, batched);
}

const struct kc_transport_upcalls kc_side_upcalls = {
	.accepted = on_accepted,
	.ended = on_ended,
	.recall = on_recall,
	.stirred = on_stirred,
	.readable = on_readable,
	.batched = on_batched,
};
