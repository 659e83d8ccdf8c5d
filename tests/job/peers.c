// SPDX-License-Identifier: MIT
/* Clients and servers, without a job. Rank 0 is the server. */
#include <malloc.h>

#include "job.h"

static uint8_t server[KCOMM_ADDRESS_LEN];

static void open_server(const struct kcomm_attr *attr)
{
	if (rank == 0) {
		ep = open_to_ranks(attr);
		OK(kcomm_address(ep, server));
	}
	share(0, server, sizeof(server));
}

/* Returns the server's index. */
static int open_client(const struct kcomm_attr *attr)
{
	int peer;

	OK(kcomm_open(attr, &ep));
	peer = kcomm_peer_add(ep, server);
	LT(0, peer);
	return peer;
}

static int next_client(void)
{
	return complete(OP(PROBE, .peer = KCOMM_ANY_PEER)).peer;
}

CASE(strangers_get_an_index, .ranks = { 4 }, .flags = NO_JOIN | VM)
{
	uint8_t address[KCOMM_ADDRESS_LEN], claimed[KCOMM_ADDRESS_LEN];

	open_server(ATTR(.on_peer = record_peer));
	if (rank) {
		int peer = open_client(NULL);

		EQ(kcomm_peer_add(ep, server), peer);
		OK(kcomm_address(ep, address));
		EQ(kcomm_peer_add(ep, address), 0);
		OK(kcomm_send(ep, peer, 0, address, sizeof(address)));
		expect_pattern(peer, 1, LARGE);
		return;
	}
	for (int i = 1; i < ranks; i++) {
		int peer = next_client();

		OK(kcomm_recv(ep, peer, 0, claimed, sizeof(claimed), NULL));
		OK(kcomm_peer_address(ep, peer, address));
		check_same(address, claimed, sizeof(address));
		EQ(kcomm_peer_add(ep, claimed), peer);
		send_pattern(peer, 1, LARGE);
	}
	EQ(peer_log.counts[KCOMM_PEER_JOINED], ranks - 1);
	EQ(kcomm_size(ep), 1);
}

CASE(both_write_first, .flags = NO_JOIN)
{
	for (int i = 0; i < scaled(50, 5000); i++) {
		uint8_t addresses[2][KCOMM_ADDRESS_LEN];
		int peer;

		ep = open_to_ranks(NULL);
		OK(kcomm_address(ep, addresses[rank]));
		share(0, addresses[0], KCOMM_ADDRESS_LEN);
		share(1, addresses[1], KCOMM_ADDRESS_LEN);
		peer = kcomm_peer_add(ep, addresses[!rank]);
		for (int k = 0; k < 5; k++)
			send_word(peer, 0, k);
		for (int k = 0; k < 5; k++)
			EQ(recv_word(peer, 0), k);
		OK(leave());
	}
}

CASE(nobody_at_that_address, .flags = NO_JOIN)
{
	open_server(NULL);
	if (rank == 0)
		OK(leave());
	meet();
	if (rank == 1)
		EQ(kcomm_recv(ep, open_client(NULL), 0, NULL, 0, NULL), -ECONNRESET);
}

CASE(remove, .flags = NO_JOIN)
{
	struct kcomm_req reqs[2];
	int peer;

	open_server(NULL);
	if (rank == 1) {
		peer = open_client(ATTR(.on_peer = record_peer));
		send_word(peer, 0, 0);
		EQ(kcomm_recv(ep, peer, 9, NULL, 0, NULL), -ECONNRESET);
		PROGRESS_UNTIL(peer_log.counts[KCOMM_PEER_CLOSED]);
		EQ(peer_log.peer, peer);
		return;
	}
	peer = next_client();
	OK(kcomm_irecv(ep, peer, 1, NULL, 0, &reqs[0]));
	isend_pattern(peer, 1, LARGE, &reqs[1]);
	OK(kcomm_peer_remove(ep, peer));
	EQ(kcomm_wait(ep, &reqs[0], FOREVER), -ECONNRESET);
	EQ(kcomm_wait(ep, &reqs[1], FOREVER), -ECONNRESET);
	CHECK(!waiting(KCOMM_ANY_PEER, 0));
	EQ(counted("unexpected_bytes"), 0);
	FAILS(kcomm_send(ep, peer, 0, NULL, 0), -EINVAL, "peer");
	FAILS(kcomm_peer_remove(ep, peer), -EINVAL, "peer");
}

CASE(ranks_cannot_be_removed)
{
	uint8_t address[KCOMM_ADDRESS_LEN];

	EQ(kcomm_peer_remove(ep, rank), -EINVAL);
	FAILS(kcomm_peer_remove(ep, next), -EINVAL, "rank");
	OK(kcomm_peer_address(ep, next, address));
	EQ(kcomm_peer_add(ep, address), next);
	exchange(next, 8);
}

CASE(index_is_kept_until_removed, .flags = NO_JOIN)
{
	int peers[3] = { 0 };

	open_server(ATTR(.on_peer = record_peer));
	for (size_t i = 0; i < COUNT(peers); i++) {
		if (rank == 1) {
			send_word(open_client(NULL), 0, i);
			OK(leave());
		} else {
			PROGRESS_UNTIL(peer_log.counts[KCOMM_PEER_CLOSED] > i);
			peers[i] = peer_log.peer;
			EQ(recv_word(peers[i], 0), i);
		}
		meet();
	}
	CHECK(rank || (peers[0] != peers[1] && peers[1] != peers[2] && peers[0] != peers[2]));
}

static void count_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	EQ(peer_log.counts[KCOMM_PEER_JOINED], 1);
	EQ(peer_log.counts[KCOMM_PEER_DIED], 0);
	FAILS(kcomm_peer_remove(at, am->peer), -EDEADLK, "handler");
	board[0]++;
}

CASE(death_is_told_after_the_last_message, .flags = NO_JOIN | DEATHS | SHM_ONLY)
{
	open_server(ATTR(.on_peer = record_peer));
	if (rank == 1) {
		int peer = open_client(NULL);

		for (int i = 0; i < 100; i++)
			OK(perform(OP(AM, .peer = peer)));
		vanish();
	}
	OK(kcomm_am_register(ep, 0, count_am, NULL));
	await_exit(1);
	PROGRESS_UNTIL(peer_log.counts[KCOMM_PEER_DIED]);
	EQ(board[0], 100);
}

/* The key alone names its owner, once that is a peer. */
CASE(one_sided_between_strangers, .flags = NO_JOIN, .variants = PLAIN | ALLOC)
{
	struct region region;

	open_server(NULL);
	if (rank == 1)
		open_client(NULL);
	region = share_region(0, LARGE, READ_WRITE);
	if (rank == 1)
		OK(perform(OP(PUT, .key = &region.key, .buf = fill(buffer(LARGE), LARGE, 1),
			      .len = LARGE)));
	meet_serving();
	if (rank == 0)
		check_pattern(region.memory, LARGE, 1);
}

static void remove_on_leaving(struct kcomm_ep *at, int peer, enum kcomm_peer_event event,
			      void *context)
{
	if (event == KCOMM_PEER_JOINED)
		return;
	LT(peer, 100);
	OK(kcomm_peer_remove(at, peer));
	++*(int64_t *)context;
}

CASE(clients_come_and_go, .ranks = { 3 }, .flags = NO_JOIN)
{
	const int64_t each = scaled(100, 2500);
	size_t heap[2], descriptors[2], mappings[2];
	int64_t gone = 0;

	open_server(ATTR(.on_peer = remove_on_leaving, .context = &gone));
	for (int half = 0; half < 2; half++) {
		for (int64_t i = 0; rank && i < each; i++) {
			int peer = open_client(NULL);

			send_word(peer, 0, 0);
			send_word(peer, 1, 0); /* never received */
			expect_pattern(peer, 0, 100 * KIB);
			OK(leave());
		}
		for (int64_t i = 0; !rank && i < 2 * each; i++) {
			int peer = next_client();

			recv_word(peer, 0);
			send_pattern(peer, 0, 100 * KIB);
		}
		if (!rank) {
			PROGRESS_UNTIL(gone == 2 * each * (half + 1));
			settle();
		}
		heap[half] = mallinfo2().uordblks;
		descriptors[half] = open_descriptors();
		mappings[half] = lines_with("/proc/self/maps", "kcomm");
		meet();
	}
	if (rank && prefers("ofi"))
		return; /* libfabric 1.17 leaks a connection that it has only just accepted */
	/* UCX keeps about 120 bytes for every worker that it has met. */
	GE(heap[0] + 8 * KIB + (prefers("ucx") ? 2 * each * 160 : 0), heap[1]);
	GE(descriptors[0], descriptors[1]);
	GE(mappings[0], mappings[1]);
}
