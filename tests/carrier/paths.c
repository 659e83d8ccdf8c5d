// SPDX-License-Identifier: MIT
/* What the library carries, and what the TCP connection beside it does. */
#include "carrier.h"

/* On a slow machine an audit may repeat a ring's worth by the side, each 10 s. */
#define ASIDE_MAX (512 * KIB)

CASE(the_library_carries_packets)
{
	EQ(carried("links"), 1);
	for (int i = 0; i < 1000; i++)
		exchange(!rank, KCOMM_EAGER_LEN);
	GE(carried("sent_bytes"), 1000 * KCOMM_EAGER_LEN);
	GE(carried("received_bytes"), 1000 * KCOMM_EAGER_LEN);
	EQ(carried("direct_bytes"), 0);
	LT(counted("tcp_sent_bytes"), ASIDE_MAX);
	meet_serving();
}

/* Of more than two chunks. */
CASE(large_data_is_not_staged)
{
	const size_t len = 33 * MIB + 5;
	struct region region = share_region(1, len, READ_WRITE);
	uint8_t *buf = buffer(len);

	if (rank == 0) {
		send_pattern(1, 0, len);
		complete(OP(PUT, .key = &region.key, .buf = fill(buf, len, 1), .len = len));
		poison(buf, len);
		complete(OP(GET, .key = &region.key, .buf = buf, .len = len));
		check_pattern(buf, len, 1);
	} else {
		expect_pattern(0, 0, len);
	}
	PROGRESS_UNTIL(carried("direct_bytes") == 3 * len);
	LT(carried("sent_bytes"), 4 * KIB);
	LT(counted("tcp_sent_bytes"), ASIDE_MAX);
	meet_serving();
}

CASE(a_first_send_needs_no_progress, .flags = NO_JOIN)
{
	join_unlinked();
	if (rank == 0) {
		await(1);
		send_pattern(1, 0, KCOMM_EAGER_LEN);
		EQ(carried("sent_bytes"), 0);
		OK(leave());
		return;
	}
	nudge(0);
	await_exit(0);
	expect_pattern(0, 0, KCOMM_EAGER_LEN);
}

/* Both ends send throughout, so packets that went by the side meet later ones that did not. */
CASE(order_holds_while_the_link_opens, .flags = NO_JOIN)
{
	uint64_t after = 0;

	join_unlinked();
	for (uint64_t i = 0; after < 100; i++) {
		bool both_open;

		for (uint64_t j = 0; j < 10; j++)
			send_word(!rank, 0, 10 * i + j);
		for (uint64_t j = 0; j < 10; j++)
			EQ(recv_word(!rank, 0), 10 * i + j);
		send_word(!rank, 1, carried("links"));
		both_open = recv_word(!rank, 1);
		send_word(!rank, 2, both_open);
		after += recv_word(!rank, 2) && both_open;
	}
	LT(0, carried("received_bytes"));
}

CASE(two_nodes, .flags = NO_JOIN)
{
	wire_two_nodes();
	join();
	exchange(!rank, LARGE);
	PROGRESS_UNTIL(carried("direct_bytes") == 2 * LARGE);
}

/* Rank 2 has only tcp, and rank 3 would rather have that. */
CASE(others_get_tcp, .ranks = { 4 }, .flags = NO_JOIN)
{
	char name[8], both[16], links[16];

	snprintf(name, sizeof(name), "%s", fabric());
	snprintf(both, sizeof(both), rank == 3 ? "tcp,%s" : "%s,tcp", name);
	snprintf(links, sizeof(links), "%s_links", name);
	OK(setenv("KCOMM_TRANSPORTS", rank == 2 ? "tcp" : both, 1));
	join_unlinked();
	OK(all_to_all(LARGE));
	PROGRESS_UNTIL(counted(links) == (rank < 2));
	EQ(counted("fallbacks"), 0);
	meet_serving();
}
