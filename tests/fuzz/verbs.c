// SPDX-License-Identifier: MIT
/*
 * What a queue pair receives, on a stand-in for the adapter. Until the peer has damaged something,
 * its packets come out whole and in order. In any case every receive buffer is posted again.
 */
#include "fuzz.h"
#include "transport/verbs/verbs.h"

#define SLOTS 16

enum step { SEND, DAMAGED_SEND, IMMEDIATE, FLUSHED, READ, SPILL, STEPS };

static struct rig {
	struct kc_verbs verbs;
	struct kc_verbs_conn conn;
	struct kc_stats stats;
	struct ibv_context context;
	struct ibv_cq cq;
	struct ibv_srq srq;
	struct ibv_mr mr;
	struct kc_verbs_slot slots[SLOTS], *posted[SLOTS];
	size_t posted_count;
	struct ibv_wc completion; /* if it has an id */

	bool sound;
	uint32_t sent, read; /* each packet's word is its number, and so is each byte of its body */
} rig;

/* ---- The adapter, and core ---- */

static int post_receive(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct kc_verbs_slot *slot = (struct kc_verbs_slot *)wr->wr_id;

	for (size_t i = 0; i < rig.posted_count; i++)
		require(rig.posted[i] != slot);
	rig.posted[rig.posted_count++] = slot;
	return 0;
}

static int poll_completions(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	*completions = rig.completion;
	rig.completion.wr_id = 0;
	return !!completions->wr_id;
}

static void on_recall(void *core, int64_t delay_ns)
{
}

static void on_readable(void *core, struct kc_conn *conn)
{
}

static void read_packets(void)
{
	static char body[KC_BODY_MAX], expected[KC_BODY_MAX];
	struct kc_packet packet;

	for (; kc_verbs_peek(&rig.conn.conn, &packet); kc_verbs_advance(&rig.conn.conn)) {
		memcpy(body, packet.body, packet.len);
		memset(expected, (uint8_t)rig.read, packet.len);
		require(!rig.sound ||
			(packet.word == rig.read++ && !memcmp(body, expected, packet.len)));
	}
}

static void arrive(struct ibv_wc completion, const void *bytes)
{
	struct kc_verbs_slot *slot;

	if (!rig.posted_count)
		read_packets();
	require(rig.posted_count);
	slot = rig.posted[--rig.posted_count];
	memcpy(slot->bytes, bytes, completion.byte_len);
	rig.completion = completion;
	rig.completion.wr_id = (uintptr_t)slot;
	kc_verbs_reap_all(&rig.verbs);
}

/* ---- The peer ---- */

/* Damage is to the header, and then to the number of bytes that are really sent. */
static void send_packet(struct input *input, bool damaged)
{
	static char bytes[UINT16_MAX];
	struct kc_verbs_header header = { .word = rig.sent };
	uint16_t len;

	take(input, &len, sizeof(len));
	header.len = len % (KC_BODY_MAX + 1);
	len = sizeof(header) + header.len;
	if (damaged) {
		damage(input, &header, sizeof(header));
		damage(input, &len, sizeof(len));
	}
	memset(bytes, (uint8_t)rig.sent++, len);
	memcpy(bytes, &header, sizeof(header));
	for (size_t at = 0; !at || at < len; at += rig.verbs.pool.receive_len)
		arrive((struct ibv_wc){ .opcode = IBV_WC_RECV,
					.byte_len = kc_min(len - at, rig.verbs.pool.receive_len) },
		       bytes + at);
}

static void play(struct input *input)
{
	enum step step = take_byte(input) % STEPS;

	rig.sound &= step != DAMAGED_SEND && step != FLUSHED;
	if (step == SEND || step == DAMAGED_SEND)
		send_packet(input, step == DAMAGED_SEND);
	else if (step == IMMEDIATE)
		arrive((struct ibv_wc){ .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
					.imm_data = htobe32(rig.sent++) },
		       "");
	else if (step == FLUSHED)
		arrive((struct ibv_wc){ .status = IBV_WC_WR_FLUSH_ERR }, "");
	else if (step == READ)
		read_packets();
	else
		kc_verbs_spill(&rig.verbs);
}

/* Each receive buffer is an allocation, so that the sanitizer sees any overrun. */
static void open_rig(uint32_t receive_len)
{
	static const struct kc_transport_upcalls upcalls = { .recall = on_recall,
							     .readable = on_readable };

	rig = (struct rig){
		.verbs = { .transport.config.upcalls = &upcalls,
			   .stats = &rig.stats,
			   .adapter = { .cq = &rig.cq, .srq = &rig.srq },
			   .pool = { .mr = &rig.mr, .receive_len = receive_len } },
		.conn.conn.transport = &rig.verbs.transport,
		.context.ops = { .post_srq_recv = post_receive, .poll_cq = poll_completions },
		.cq.context = &rig.context,
		.srq.context = &rig.context,
	};
	kc_list_init(&rig.verbs.links);
	kc_list_init(&rig.verbs.due);
	kc_list_init(&rig.verbs.moving);
	kc_list_init(&rig.conn.inbox);
	for (struct kc_verbs_slot *slot = rig.slots; slot < rig.slots + SLOTS; slot++) {
		kc_list_init(&slot->node);
		slot->bytes = malloc(receive_len);
		kc_verbs_repost(&rig.verbs, slot);
	}
}

/* The first two bytes are the size of a receive buffer, and the state of the link. */
TARGET(verbs)
{
	struct kc_verbs_link *link;

	open_rig(KC_VERBS_RECEIVE_MIN + take_byte(input) * KC_LINE);
	link = kc_verbs_link_new(&rig.verbs, take_byte(input) % (KC_VERBS_OPEN + 1));
	link->conn = link->state == KC_VERBS_ANSWERED ? NULL : &rig.conn;
	HASH_ADD(hh, rig.verbs.by_number, number, sizeof(link->number), link);
	rig.sound = link->state == KC_VERBS_OPEN;
	while (input->len)
		play(input);
	read_packets();
	require(!rig.sound || (rig.read == rig.sent && !*link->cause));
	require(rig.posted_count == SLOTS);
	HASH_CLEAR(hh, rig.verbs.by_number);
	free(link);
	for (size_t i = 0; i < SLOTS; i++)
		free(rig.slots[i].bytes);
}
