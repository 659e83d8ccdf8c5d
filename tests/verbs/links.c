// SPDX-License-Identifier: MIT
/* Links: making them, choosing them, holding senders back, and ending them. */
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

#include "verbs.h"

#define FEW_RECEIVES "KCOMM_VERBS_RECEIVE_DEPTH=8"

CASE(only_on_first_use, .ranks = { 3 }, .flags = NO_JOIN)
{
	join_and_link();
	EQ(counted("verbs_links"), rank < 2);
	EQ(counted("verbs_requests") > 0, rank < 2);
}

/* More links than the completion queue starts with room for. */
CASE(all_dial_at_once, .ranks = { 6 }, .flags = NO_JOIN)
{
	join_over_verbs();
	meet();
	OK(all_to_all(8));
	OK(all_to_all(20 * KIB));
	EQ(counted("verbs_links"), ranks - 1);
}

/* The sides take turns, so that each has said HELLO before it hears the other's. */
CASE(dials_cross, .flags = NO_JOIN | VM)
{
	struct kcomm_req reqs[2];

	join_over_verbs();
	isend_pattern(!rank, 1, 8, &reqs[0]);
	OK(kcomm_irecv(ep, !rank, 1, buffer(8), 8, &reqs[1]));
	while (board[0] + board[1] < 2) {
		meet();
		GE(kcomm_progress(ep), 0);
		nap(20 * MSEC);
		board[rank] = kcomm_done(&reqs[0]) && kcomm_done(&reqs[1]);
		meet();
	}
	WAITALL(reqs, 2);
	EQ(counted("verbs_links"), 1);
	EQ(counted("peers_lost"), 0);
}

/* Each round leaves after more turns of progress, so at every step of a dial. */
CASE(finalize_while_dialling, .flags = NO_JOIN, .env = { "KCOMM_LOG=off" })
{
	for (int round = 0; round < 12; round++) {
		struct kcomm_req req;

		join_over_verbs();
		OK(kcomm_irecv(ep, !rank, 0, NULL, 0, &req));
		for (int turn = 0; turn < round + rank; turn++) {
			nap(5 * MSEC);
			GE(kcomm_progress(ep), 0);
		}
		OK(leave());
		CHECK(req.status.error == -ECANCELED || req.status.error == -ECONNRESET);
	}
}

CASE(a_stopped_receiver_holds_up_nobody, .ranks = { 3 }, .flags = NO_JOIN, .env = { FEW_RECEIVES })
{
	join_and_link();
	if (rank == 0) {
		do
			fill_queue(1, 256);
		while (settle(), gained("verbs_requests"));
		EQ(counted("credit_stalls"), 0);
	}
	for (int i = 0; rank != 1 && i < 40; i++)
		exchange(2 - rank, KCOMM_EAGER_LEN);
	meet();
}

/* The receiver has no receive posted for most of them until the sender is in finalize. */
CASE(finalize_delivers, .flags = NO_JOIN | VM, .env = { FEW_RECEIVES, "KCOMM_LINGER=forever" })
{
	const int count = 40;

	join_and_link();
	for (int i = 0; rank == 0 && i < count; i++)
		send_pattern(1, i, 8);
	if (rank == 0) {
		nudge(1);
		OK(leave());
		return;
	}
	await_asleep(0);
	for (int i = 0; i < count; i++)
		expect_pattern(0, i, 8);
	EQ(kcomm_recv(ep, 0, count, NULL, 0, NULL), -ECONNRESET);
	EQ(counted("peers_lost"), 0);
}

CASE(finalize_owns_up, .flags = NO_JOIN, .env = { FEW_RECEIVES, "KCOMM_LINGER=100ms" })
{
	join_and_link();
	for (int i = 0; rank == 0 && i < 40; i++)
		send_pattern(1, i, 8);
	if (rank == 0)
		FAILS(leave(), -ETIMEDOUT, "KCOMM_LINGER");
	meet();
}

/* With so long a timeout, no timer for probes can do the waking. */
CASE(sleeps_on_the_one_descriptor, .flags = NO_JOIN | VM, .env = { "KCOMM_LINK_TIMEOUT=10h" })
{
	struct pollfd fd = { .events = POLLIN };
	struct kcomm_req req;

	join_and_link();
	if (rank) {
		await_asleep(0);
		send_word(0, 0, 1);
		return;
	}
	fd.fd = kcomm_fd(ep);
	OK(kcomm_irecv(ep, 1, 0, buffer(8), 8, &req));
	do
		PROGRESS_UNTIL(!kcomm_arm(ep));
	while (poll(&fd, 1, 200));
	nudge(1);
	EQ(poll(&fd, 1, -1), 1);
	GE(kcomm_progress(ep), 0);
	CHECK(kcomm_done(&req));
	WAIT(&req);
}

CASE(paused_for_longer_is_not_dead, .flags = NO_JOIN, .env = { FEW_RECEIVES, SHORT_TIMEOUT })
{
	struct kcomm_req req;

	join_and_link();
	if (rank) {
		await(0);
		send_word(0, 0, 1);
		return;
	}
	pause_rank(1);
	OK(kcomm_irecv(ep, 1, 0, buffer(8), 8, &req));
	EQ(kcomm_wait(ep, &req, 3 * SEC), -ETIMEDOUT);
	LT(0, counted("verbs_probes"));
	LT(8, fill_queue(1, 8));
	EQ(kcomm_wait(ep, &req, 3 * SEC), -ETIMEDOUT);
	resume_rank(1);
	nudge(1);
	WAIT(&req);
}

static void send_junk(uint32_t greeting, uint32_t claimed_len, uint32_t len)
{
	uint32_t junk[16] = { 0, greeting << 16 | claimed_len };
	struct ibv_sge sge = { .addr = (uintptr_t)junk, .length = len };
	struct ibv_send_wr *bad, wr = { .wr_id = 1,
					.sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.send_flags = IBV_SEND_INLINE };

	OK(ibv_post_send(last_qp, &wr, &bad));
}

/* Rank 1 behaves. Each later one sends a header that is cut short, too long, untrue or unknown. */
CASE(junk_closes_that_link_only, .ranks = { 6 }, .flags = NO_JOIN | DEATHS)
{
	static const uint32_t junk[][3] = {
		{ 0, 0, 15 }, { 0, 0xffff, 48 }, { 0, 33, 48 }, { 9, 0, 16 }
	};

	limit_adapter(&(struct limits){ 64, 256, 4096, 64, MIB });
	join_and_link();
	if (rank > 1) {
		exchange(0, 8);
		send_junk(junk[rank - 2][0], junk[rank - 2][1], junk[rank - 2][2]);
		EQ(kcomm_recv(ep, 0, 0, NULL, 0, NULL), -ECONNRESET);
		return;
	}
	for (int from = 2; rank == 0 && from < ranks; from++) {
		exchange(from, 8);
		FAILS(kcomm_recv(ep, from, 0, NULL, 0, NULL), -ECONNRESET, "malformed");
	}
	exchange(!rank, BIG);
}

/* Meanwhile the endpoint answers. */
static void expect_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	PROGRESS_UNTIL(poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, 0));
	OK(rdma_get_cm_event(channel, &event));
	EQ(event->event, type);
	OK(rdma_ack_cm_event(event));
}

/* Rank 0 calls its own endpoint, from rank 1's adapter. */
static void call_with_junk(uint8_t len)
{
	struct sockaddr_in from = { AF_INET, .sin_addr.s_addr = inet_addr("192.0.2.2") };
	struct sockaddr_in to = { AF_INET, .sin_addr.s_addr = inet_addr("192.0.2.1") };
	struct rdma_event_channel *channel = rdma_create_event_channel();
	uint8_t address[KCOMM_ADDRESS_LEN], junk[UINT8_MAX];
	struct rdma_cm_id *id;
	uint16_t port;

	OK(kcomm_address(ep, address));
	memcpy(&port, address + 4, sizeof(port));
	to.sin_port = htons(port);
	CHECK(channel);
	OK(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	OK(rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to, 60000));
	expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	OK(rdma_resolve_route(id, 60000));
	expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	OK(rdma_connect(id, &(struct rdma_conn_param){ .private_data = fill(junk, len, len),
						       .private_data_len = len,
						       .qp_num = 1000 + len }));
	expect_event(channel, RDMA_CM_EVENT_REJECTED);
	OK(rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

/* A request that says nothing, one that is cut short, and the longest. */
CASE(junk_calls_are_refused, .flags = NO_JOIN, .attr = { .on_peer = record_peer })
{
	static const uint8_t lens[] = { 0, 9, 56 };

	join_over_verbs();
	for (size_t i = 0; rank == 0 && i < COUNT(lens); i++) {
		call_with_junk(lens[i]);
		EQ(counted("refused_links"), i + 1);
	}
	meet();
	exchange(!rank, BIG);
	EQ(peer_log.counts[KCOMM_PEER_JOINED] + peer_log.counts[KCOMM_PEER_DIED], 0);
}

static void fall_back_to_tcp(void)
{
	OK(setenv("KCOMM_TRANSPORTS", "verbs,tcp", true));
	join_and_link();
	exchange(!rank, BIG);
	EQ(counted("verbs_links"), 0);
	LT(0, counted("tcp_links"));
}

CASE(no_locked_memory_on_one_side, .flags = NO_JOIN | VM)
{
	set_limit(RLIMIT_MEMLOCK, rank ? 8 * MIB : 0);
	drop_root();
	fall_back_to_tcp();
}

CASE(too_little_locked_memory, .flags = NO_JOIN)
{
	set_limit(RLIMIT_MEMLOCK, MIB);
	drop_root();
	FAILS(kcomm_open(NULL, &(struct kcomm_ep *){ NULL }), -ENOMEM, "RLIMIT_MEMLOCK");
	fall_back_to_tcp();
}

CASE(what_cannot_be_pinned_is_copied, .flags = NO_JOIN)
{
	set_limit(RLIMIT_MEMLOCK, rank ? 8 * MIB : 2 * MIB + 64 * KIB);
	drop_root();
	join_and_link();
	exchange(!rank, BIG);
	EQ(counted("pipelined_bytes"), BIG);
}

static int open_on(const char *devices)
{
	struct kcomm_ep *other;

	OK(setenv("KCOMM_VERBS_DEVICES", devices, true));
	return kcomm_open(NULL, &other) ?: kcomm_finalize(other);
}

CASE(devices_as_typed, .ranks = { 1 }, .flags = NO_JOIN)
{
	join_over_verbs();
	OK(open_on(" Auto "));
	OK(open_on("mlx5_0, RXE1:1"));
	OK(open_on("rxe*"));
	FAILS(open_on("rxe0:2"), -EINVAL, "KCOMM_VERBS_DEVICES");
	FAILS(open_on("mlx5_0"), -EINVAL, "rxe0:1");
}
