// SPDX-License-Identifier: MIT
/*
 * Completions, and the packets that they bring. A receive buffer waits in its conn's inbox, is
 * read in place, and is posted again at once. While none is posted, the adapter itself makes
 * senders wait.
 */
#include <endian.h>
#include <stdlib.h>

#include "transport/verbs/verbs.h"

#define BATCH 32

int kc_verbs_repost(struct kc_verbs *verbs, struct kc_verbs_slot *slot)
{
	struct ibv_sge sge = { (uintptr_t)slot->bytes, verbs->pool.receive_len,
			       verbs->pool.mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = (uintptr_t)slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	return ibv_post_srq_recv(verbs->adapter.srq, &wr, &bad);
}

/* Posting fails only if the adapter has, and its event says so. */
static void release(struct kc_verbs *verbs, struct kc_verbs_slot *slot)
{
	kc_list_remove(&slot->node);
	if (unlikely(slot->copy))
		free(slot);
	else
		kc_verbs_repost(verbs, slot);
}

static bool take_greeting(struct kc_verbs_link *link, const struct kc_verbs_header *header)
{
	if (header->greeting == KC_VERBS_HELLO && link->state == KC_VERBS_ANSWERED &&
	    header->len == sizeof(link->caller)) {
		memcpy(&link->caller, header + 1, sizeof(link->caller));
		link->state = KC_VERBS_HAILED;
		kc_verbs_link_mark_due(link);
	} else if (header->greeting == KC_VERBS_WELCOME && link->state == KC_VERBS_GREETED) {
		kc_verbs_link_open(link);
	} else if (header->greeting == KC_VERBS_BYE && link->state == KC_VERBS_OPEN) {
		link->orderly = link->deaf = true;
		kc_verbs_link_fail(link, "it closed");
	} else {
		return false;
	}
	return true;
}

enum verdict { JUNK, SPENT, KEPT };

static enum verdict examine(struct kc_verbs_link *link, const struct kc_verbs_slot *slot)
{
	const struct kc_verbs_header *header = (const struct kc_verbs_header *)slot->bytes;
	bool first = !link->missing;

	if (first && (slot->len < sizeof(*header) || header->len > KC_BODY_MAX))
		return JUNK;
	if (first)
		link->missing = sizeof(*header) + header->len;
	if (slot->len != kc_min(link->missing, link->verbs->pool.receive_len))
		return JUNK;
	link->missing -= slot->len;
	if (first && header->greeting)
		return !link->missing && take_greeting(link, header) ? SPENT : JUNK;
	return link->state == KC_VERBS_OPEN ? KEPT : JUNK;
}

/* Writes the packet that an immediate stands for into the buffer, which it left unused. */
static void expand(struct kc_verbs_slot *slot, uint32_t immediate)
{
	*(struct kc_verbs_header *)slot->bytes = (struct kc_verbs_header){
		.control = immediate >> KC_VERBS_WORD_BITS,
		.word = immediate & ((1U << KC_VERBS_WORD_BITS) - 1),
	};
	slot->len = sizeof(struct kc_verbs_header);
}

static bool take_in(struct kc_verbs_link *link, struct kc_verbs_slot *slot, const struct ibv_wc *wc)
{
	enum verdict verdict;

	slot->len = wc->byte_len;
	if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		expand(slot, be32toh(wc->imm_data));
	else
		link->verbs->stats->verbs_received_bytes += slot->len;
	verdict = examine(link, slot);
	if (likely(verdict == KEPT)) {
		kc_list_append(&link->conn->inbox, &slot->node);
		kc_verbs_upcall(link->verbs, readable, &link->conn->conn);
	} else if (verdict == JUNK) {
		link->deaf = true;
		link->verbs->stats->refused_links++;
		kc_verbs_link_fail(link, "it sent a malformed packet");
	}
	return verdict == KEPT;
}

static kc_cold void fail(struct kc_verbs_link *link, enum ibv_wc_status status)
{
	if (status == IBV_WC_RETRY_EXC_ERR)
		kc_verbs_link_fail(link, "its adapter stopped answering; see KCOMM_LINK_TIMEOUT");
	else
		kc_verbs_link_fail(link, "the adapter reports: %s", ibv_wc_status_str(status));
}

static void complete(struct kc_verbs *verbs, const struct ibv_wc *wc)
{
	bool succeeded = wc->status == IBV_WC_SUCCESS;
	uint64_t number = wc->qp_num;
	struct kc_verbs_slot *slot = (struct kc_verbs_slot *)wc->wr_id;
	struct kc_verbs_link *link;

	HASH_FIND(hh, verbs->by_number, &number, sizeof(number), link);
	if (link && unlikely(!succeeded))
		fail(link, wc->status);
	else if (link)
		link->heard = true;
	if (wc->wr_id & KC_VERBS_OUTGOING) {
		if (link)
			kc_verbs_retire(link, wc->wr_id >> 1, succeeded);
	} else if (!link || !succeeded || link->deaf || !take_in(link, slot, wc)) {
		release(verbs, slot);
	}
}

bool kc_verbs_reap(struct kc_verbs *verbs)
{
	struct ibv_wc completions[BATCH];
	int count = ibv_poll_cq(verbs->adapter.cq, BATCH, completions);
	struct kc_verbs_link *link;

	if (count <= 0)
		return false;
	for (int i = 0; i < count; i++)
		complete(verbs, &completions[i]);
	kc_list_for_each(link, &verbs->moving, moving)
		kc_verbs_pump(link);
	return true;
}

void kc_verbs_reap_all(struct kc_verbs *verbs)
{
	while (kc_verbs_reap(verbs))
		;
}

/* ---- The inbox ---- */

static struct kc_verbs_slot *oldest(struct kc_verbs_conn *conn)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is freed has left the list */
	return kc_list_first(&conn->inbox, struct kc_verbs_slot, node);
}

static size_t length_of(const struct kc_verbs_header *header)
{
	return sizeof(*header) + header->len;
}

/* The packet, once all its pieces have come. */
static const struct kc_verbs_header *join(struct kc_verbs_conn *conn)
{
	const struct kc_verbs_header *header = (const struct kc_verbs_header *)conn->whole;

	while (!conn->joined || conn->joined < length_of(header)) {
		if (kc_list_empty(&conn->inbox))
			return NULL;
		/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): slots have bytes */
		memcpy((char *)conn->whole + conn->joined, oldest(conn)->bytes, oldest(conn)->len);
		conn->joined += oldest(conn)->len;
		release(kc_verbs_of(conn->conn.transport), oldest(conn));
	}
	return header;
}

bool kc_verbs_peek(struct kc_conn *base, struct kc_packet *packet)
{
	struct kc_verbs_conn *conn = kc_verbs_conn_of(base);
	const struct kc_verbs_header *header = NULL;

	if (!conn->joined && !kc_list_empty(&conn->inbox))
		header = (const struct kc_verbs_header *)oldest(conn)->bytes;
	if (!header || length_of(header) != oldest(conn)->len)
		header = join(conn);
	if (header)
		*packet = (struct kc_packet){ header->control, header->len, header->word,
					      header + 1 };
	return header;
}

void kc_verbs_advance(struct kc_conn *base)
{
	struct kc_verbs_conn *conn = kc_verbs_conn_of(base);

	if (!conn->joined)
		release(kc_verbs_of(base->transport), oldest(conn));
	conn->joined = 0;
}

void kc_verbs_empty_inbox(struct kc_verbs_conn *conn)
{
	struct kc_verbs_slot *slot;

	kc_list_for_each(slot, &conn->inbox, node)
		release(kc_verbs_of(conn->conn.transport), slot);
}

static void spill_inbox(struct kc_verbs *verbs, struct kc_verbs_conn *conn)
{
	struct kc_verbs_slot *slot, *copy;

	kc_list_for_each(slot, &conn->inbox, node) {
		/* Core may be in the middle of the oldest. */
		if (slot == oldest(conn) || slot->copy)
			continue;
		copy = malloc(sizeof(*copy) + slot->len);
		if (!copy)
			return;
		*copy = (struct kc_verbs_slot){ .bytes = memcpy(copy + 1, slot->bytes, slot->len),
						.len = slot->len,
						.copy = true };
		kc_list_append(&slot->node, &copy->node);
		release(verbs, slot);
	}
}

void kc_verbs_spill(struct kc_verbs *verbs)
{
	struct kc_verbs_link *link;

	kc_list_for_each(link, &verbs->links, node)
		if (link->state == KC_VERBS_OPEN)
			spill_inbox(verbs, link->conn);
}
