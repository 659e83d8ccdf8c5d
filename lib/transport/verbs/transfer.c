// SPDX-License-Identifier: MIT
/*
 * RDMA reads and writes. A transfer goes in chunks, a few at a time, which bounds how long
 * packets wait behind it and how long it takes to withdraw.
 */
#include <endian.h>

#include "transport/verbs/verbs.h"

#define CHUNK_LEN KC_MIB
#define CHUNKS_MAX 16

/* The words of a transfer's scratch. */
enum { POSTED, OPCODE };

static bool fits_an_immediate(const struct kc_verbs *verbs, const struct kc_transfer *transfer)
{
	return verbs->transport.config.settings->verbs.immediate &&
	       !(transfer->control >> (32 - KC_VERBS_WORD_BITS)) &&
	       !(transfer->word >> KC_VERBS_WORD_BITS);
}

/* False if there is no room. The last chunk of a write takes its notification along. */
static bool post_chunk(struct kc_verbs_link *link, struct kc_transfer *transfer)
{
	struct kc_verbs *verbs = link->verbs;
	size_t at = transfer->scratch[POSTED];
	size_t len = kc_min(transfer->len - at, kc_min(CHUNK_LEN, verbs->adapter.message_max));
	bool last = at + len == transfer->len;
	bool writing = transfer->scratch[OPCODE] == IBV_WR_RDMA_WRITE;
	bool by_packet = last && writing && !fits_an_immediate(verbs, transfer);
	struct ibv_mr *mr = container_of(transfer->memory, struct kc_verbs_memory, memory)->mr;
	struct ibv_sge sge = { (uintptr_t)transfer->buf + at, len, mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = transfer->scratch[OPCODE],
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { transfer->their_address + at, transfer->their_key },
	};

	if (link->chunks == CHUNKS_MAX || !kc_verbs_has_room(link, 1 + by_packet) ||
	    (by_packet && !kc_verbs_reserve(&link->conn->conn, 0)))
		return false;
	if (last && writing && !by_packet) {
		wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		wr.imm_data = htobe32(transfer->control << KC_VERBS_WORD_BITS | transfer->word);
		verbs->stats->verbs_immediates++;
	}
	*kc_verbs_post(link, &wr) = (struct kc_verbs_request){ .transfer = transfer,
							       .is_chunk = true,
							       .is_last = last };
	if (by_packet)
		kc_verbs_commit(&link->conn->conn, transfer->control, transfer->word, 0);
	link->chunks++;
	*(writing ? &verbs->stats->verbs_written_bytes : &verbs->stats->verbs_read_bytes) += len;
	transfer->scratch[POSTED] += len;
	if (last)
		kc_list_remove(&transfer->node);
	return true;
}

void kc_verbs_pump(struct kc_verbs_link *link)
{
	while (!kc_list_empty(&link->transfers) && kc_verbs_is_open(link))
		if (!post_chunk(link, kc_list_first(&link->transfers, struct kc_transfer, node))) {
			kc_list_include(&link->verbs->moving, &link->moving);
			return;
		}
	kc_list_remove(&link->moving);
}

static bool start(struct kc_conn *conn, struct kc_transfer *transfer, enum ibv_wr_opcode opcode)
{
	struct kc_verbs_link *link = kc_verbs_conn_of(conn)->link;

	if (!kc_verbs_is_open(link))
		return false;
	transfer->scratch[OPCODE] = opcode;
	kc_list_append(&link->transfers, &transfer->node);
	kc_verbs_pump(link);
	return true;
}

bool kc_verbs_read(struct kc_conn *conn, struct kc_transfer *transfer)
{
	return start(conn, transfer, IBV_WR_RDMA_READ);
}

bool kc_verbs_write(struct kc_conn *conn, struct kc_transfer *transfer)
{
	return start(conn, transfer, IBV_WR_RDMA_WRITE);
}

uint64_t kc_verbs_disown(struct kc_verbs_link *link, struct kc_transfer *transfer)
{
	struct kc_transfer *waiting;
	uint64_t count = 0;

	kc_list_for_each(waiting, &link->transfers, node)
		if (!transfer || waiting == transfer)
			kc_list_remove(&waiting->node);
	for (uint64_t i = link->retired; i < link->posted; i++) {
		struct kc_verbs_request *request = &link->requests[i % link->verbs->adapter.depth];

		if (request->transfer && (!transfer || request->transfer == transfer)) {
			request->transfer = NULL;
			count = i + 1;
		}
	}
	return count;
}

void kc_verbs_withdraw(struct kc_conn *conn, struct kc_transfer *transfer)
{
	struct kc_verbs_link *link = kc_verbs_conn_of(conn)->link;

	if (link && !kc_verbs_link_wait(link, kc_verbs_disown(link, transfer), KCOMM_FOREVER))
		kc_verbs_link_stop(link);
}
