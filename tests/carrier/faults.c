// SPDX-License-Identifier: MIT
/* A fabric that fails while TCP works, and peers that stop in the middle of a transfer. */
#include "carrier.h"

#define SHORT_TIMEOUT "KCOMM_LINK_TIMEOUT=2s"

static uint16_t side_port(void)
{
	uint8_t address[KCOMM_ADDRESS_LEN];
	uint16_t port;

	OK(kcomm_address(ep, address));
	memcpy(&port, address + 4, sizeof(port));
	return port;
}

/* On two nodes: lets nothing in but the connections to either rank's side. */
static void cut_the_fabric(void)
{
	uint16_t ports[2] = { side_port(), side_port() };

	share(0, &ports[0], sizeof(ports[0]));
	share(1, &ports[1], sizeof(ports[1]));
	shell("nft 'add table netdev cut; "
	      "add chain netdev cut in { type filter hook ingress device wire1 priority 0; }; "
	      "add rule netdev cut in tcp sport != { %u, %u } tcp dport != { %u, %u } drop'",
	      ports[0], ports[1], ports[0], ports[1]);
	meet();
}

CASE(a_link_that_never_opens, .flags = NO_JOIN, .env = { "KCOMM_LOG=off" })
{
	wire_two_nodes();
	join_unlinked();
	cut_the_fabric();
	for (size_t i = 0; i < COUNT(sizes); i++)
		exchange(!rank, sizes[i]);
	EQ(carried("links") + carried("received_bytes"), 0);
}

CASE(lost_packets_come_by_the_side, .flags = NO_JOIN, .env = { SHORT_TIMEOUT })
{
	uint64_t received;

	wire_two_nodes();
	join();
	settle();
	cut_the_fabric();
	settle();
	received = carried("received_bytes");
	meet_serving();
	send_word(!rank, 0, rank);
	EQ(recv_word(!rank, 0), !rank);
	EQ(carried("received_bytes"), received);
}

CASE(a_cut_node_is_dead, .flags = NO_JOIN, .env = { SHORT_TIMEOUT })
{
	struct kcomm_req req;

	wire_two_nodes();
	join();
	cut_wire(1);
	meet();
	isend_pattern(!rank, 0, LARGE, &req);
	/* The default would take 30 s. */
	FAILS(kcomm_wait(ep, &req, 20 * SEC), -ECONNRESET, "KCOMM_LINK_TIMEOUT");
}

/* Rank 1 is left with the start of a message that is far larger than the sockets' buffers. */
static void stop_halfway(uint8_t *buf, size_t len, struct kcomm_req *req)
{
	if (rank == 0)
		OK(kcomm_isend(ep, 1, 0, fill(buf, len, 0), len, req));
	else
		OK(kcomm_irecv(ep, 0, 0, buf, len, req));
	if (rank == 0)
		nudge(1);
	for (await(!rank); !board[0]; await(!rank)) {
		GE(kcomm_progress(ep), 0);
		board[0] = rank == 1 && buf[0] != POISON;
		nudge(!rank);
	}
	nudge(!rank);
}

/* The sender's child keeps the library's sockets open, so the library never sees an end. */
CASE(a_failed_receive_is_left_alone, .flags = DEATHS)
{
	const size_t len = 48 * MIB;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;

	stop_halfway(buf, len, &req);
	if (rank == 0) {
		if (fork())
			vanish();
		alarm(600);
		await(1);
		_exit(0);
	}
	await_exit(0);
	EQ(kcomm_wait(ep, &req, FOREVER), -ECONNRESET);
	poison(buf, len);
	settle();
	check_poison(buf, len);
	nudge(0);
}

CASE(paused_in_a_transfer, .env = { SHORT_TIMEOUT })
{
	const size_t len = 48 * MIB;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;

	stop_halfway(buf, len, &req);
	if (rank == 1) {
		pause_rank(0);
		EQ(kcomm_wait(ep, &req, 3 * SEC), -ETIMEDOUT);
		resume_rank(0);
	}
	WAIT(&req);
	check_pattern(buf, len, 0);
}
