// SPDX-License-Identifier: MIT
/* Which transport a peer gets, which address it is reached at, and what that costs. */
#include "topology.h"

static int sockets(void)
{
	return tcp_sockets(&(int){ 0 });
}

static void check_no_network(void)
{
	EQ(tcp_port(), 0);
	EQ(lines_with("/proc/self/maps", "kcomm-tcp"), 0);
	EQ(lines_with("/proc/self/maps", "kcomm-verbs"), 0);
	EQ(lines_with("/proc/self/maps", "libnl-route"), 0);
}

CASE(one_node_needs_no_network, .ranks = { 3 }, .flags = NET)
{
	make_nodes(1);
	join();
	OK(all_to_all(LARGE));
	EQ(kcomm_local_rank(ep), rank);
	EQ(kcomm_local_size(ep), ranks);
	check_no_network();
}

CASE(a_network_with_no_peer_is_not_polled, .ranks = { 1 }, .flags = NET | NO_SANITIZER)
{
	int64_t start;

	make_nodes(1);
	add_bridge("nowhere", "192.0.2.1/24");
	OK(kcomm_open(ATTR(.flags = KCOMM_NETWORK), &ep));
	CHECK(tcp_port());
	syscalls_watch();
	start = now();
	for (int i = 0; i < 100000; i++)
		kcomm_progress(ep);
	LT(syscalls_but_the_clock(), 20 + 4 * (now() - start) / MSEC);
}

/* The nodes have one host name too, being one machine. */
CASE(shm_on_a_node_and_tcp_between, .ranks = { 4 }, .flags = NET)
{
	join_two_nodes();
	EQ(kcomm_local_rank(ep), rank / 2);
	EQ(kcomm_local_size(ep), 2);
	exchange(rank ^ 2, LARGE);
	EQ(counted("tcp_links"), 0);
	meet_serving();
	exchange(rank ^ 1, LARGE);
	GE(counted("tcp_sent_bytes"), LARGE);
	GE(counted("tcp_received_bytes"), LARGE);
	LT(counted("tcp_sent_bytes"), 2 * LARGE);
}

CASE(an_unused_peer_costs_no_connection, .ranks = { 4 }, .flags = NET)
{
	join_two_nodes();
	send_word(rank ^ 2, 0, 1);
	EQ(recv_word(KCOMM_ANY_PEER, 0), 1);
	meet();
	if (rank % 2)
		OK(leave());
	meet();
	if (ep) {
		settle();
		EQ(counted("tcp_links") + counted("refused_links"), 0);
		FAILS(kcomm_recv(ep, rank + 1, 0, NULL, 0, NULL), -ECONNRESET, "10.0.1.2");
	}
}

CASE(a_wildcard_outlives_no_remote_rank, .ranks = { 3 }, .flags = NET)
{
	make_nodes(3);
	lay_wire(1, 0, 1);
	lay_wire(2, 0, 2);
	join();
	if (rank == 0)
		EQ(kcomm_recv(ep, KCOMM_ANY_PEER, 0, NULL, 0, NULL), -ECONNRESET);
	OK(leave());
}

CASE(both_dial_and_one_link_stays, .flags = NET)
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	for (int round = 0; round < scaled(10, 200); round++) {
		join();
		for (int i = 0; i < round % 4; i++)
			send_word(next, 0, i);
		meet();
		exchange(next, round % 2 ? LARGE : 8);
		for (int i = 0; i < round % 4; i++)
			EQ(recv_word(next, 0), i);
		PROGRESS_UNTIL(sockets() == 1);
		meet_serving();
		OK(leave());
	}
}

CASE(the_same_bridge_address, .flags = NET)
{
	make_nodes(2);
	add_bridge("docker0", "10.0.0.1/24"); /* ahead of the wire, in any order of addresses */
	lay_wire(1, 0, 1);
	join();
	if (rank == 0)
		send_pattern(1, 0, LARGE);
	else
		PROGRESS_UNTIL(counted("large_received"));
	if (rank == 1)
		expect_pattern(0, 0, LARGE);
	EQ(counted("tcp_links"), 1);
	EQ(counted("refused_links"), 0);
}

CASE(a_dead_wire_is_passed_over, .flags = NET)
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	lay_wire(2, 0, 1);
	cut_wire(1);
	join();
	exchange(next, LARGE);
}

CASE(a_failure_lists_what_was_tried, .flags = NET, .env = { "KCOMM_LINK_TIMEOUT=2s" })
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	if (rank == 1) {
		add_bridge("island", "10.9.9.9/24");
		cut_wire(1);
	}
	join();
	if (rank == 1)
		return;
	FAILS(kcomm_send(ep, 1, 0, NULL, 0), -ECONNRESET, "10.0.1.2");
	check_last_error("", "no answer");
	check_last_error("", "10.9.9.9");
	check_last_error("", "unreachable");
}

CASE(interfaces_can_be_named, .flags = NET)
{
	static const char *const ways[] = { "wire2", " nothing* , WIRE2", "10.0.2.0/24",
					    "wire2,wire1" };
	struct kcomm_req req;

	make_nodes(2);
	lay_wire(1, 0, 1);
	lay_wire(2, 0, 1);
	for (size_t i = 0; i < COUNT(ways); i++) {
		OK(setenv("KCOMM_INTERFACES", ways[i], 1));
		join();
		isend_pattern(next, 0, 8, &req);
		/* Before any progress, which would dial the next address if the peer were slow. */
		shell("ss -Htn | grep -qF 10.0.2. && ! ss -Htn | grep -qF 10.0.1.");
		meet();
		expect_pattern(next, 0, 8);
		WAIT(&req);
		meet_serving();
		OK(leave());
	}
	OK(setenv("KCOMM_INTERFACES", "eth7", 1));
	FAILS(kcomm_init(NULL, &ep), -EINVAL, "wire1");
}

CASE(only_ipv6, .flags = NET)
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	shell("ip -4 address flush dev wire1 && ip address add fd00::%d/64 dev wire1 nodad",
	      rank + 1);
	join();
	exchange(next, LARGE);
}

CASE(no_network_allowed, .flags = NET, .env = { "KCOMM_TRANSPORTS=shm" })
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	FAILS(kcomm_init(NULL, &ep), -ENETUNREACH, "KCOMM_TRANSPORTS");
}

static int call_server(unsigned flags)
{
	uint8_t address[KCOMM_ADDRESS_LEN];

	OK(kcomm_open(ATTR(.flags = rank ? 0 : flags), &ep));
	OK(kcomm_address(ep, address));
	share(0, address, sizeof(address));
	return kcomm_peer_add(ep, address);
}

CASE(a_server_listens_only_if_asked, .flags = NET)
{
	int server;

	make_nodes(2);
	lay_wire(1, 0, 1);
	server = call_server(0);
	check_no_network();
	if (rank)
		FAILS(kcomm_send(ep, server, 0, NULL, 0), -ECONNRESET, "KCOMM_NETWORK");
	OK(leave());

	server = call_server(KCOMM_NETWORK);
	if (rank) {
		send_pattern(server, 0, LARGE);
		expect_pattern(server, 1, LARGE);
	} else {
		int client = complete(OP(PROBE, .peer = KCOMM_ANY_PEER)).peer;

		expect_pattern(client, 0, LARGE);
		send_pattern(client, 1, LARGE);
	}
	EQ(tcp_port() != 0, rank == 0);
}

CASE(small_sends_share_calls_and_large_ones_are_not_copied, .flags = NET)
{
	const size_t len = 8 * MIB;
	uint64_t writes;

	join_two_nodes();
	exchange(next, LARGE);
	writes = counted("tcp_writes");
	for (uint64_t i = 0; i < 500; i++)
		OK(kcomm_inject(ep, next, i, &i, sizeof(i)));
	for (uint64_t i = 0; i < 500; i++)
		EQ(recv_word(next, i), i);
	LT(counted("tcp_writes") - writes, 20);
	exchange(next, len);
	GE(counted("tcp_direct_bytes"), 2 * len * 9 / 10);
}

enum fate { TAKEN, UNEXPECTED, CUT, CANCELLED, FATES };

static void send_unasked(size_t len, enum fate fate)
{
	struct kcomm_req req;
	uint64_t sent;

	serve(1);
	send_pattern(1, 0, LARGE);
	recv_word(1, 0);
	serve(1);
	sent = counted("tcp_direct_bytes");
	isend_pattern(1, 1, len, &req);
	PROGRESS_UNTIL(counted("tcp_direct_bytes") > sent);
	if (fate == CANCELLED)
		OK(kcomm_cancel(ep, &req));
	nudge(1);
	EQ(kcomm_wait(ep, &req, FOREVER), fate == CANCELLED ? -ECANCELED : 0);
	nudge(1);
}

static void receive_unasked(size_t len, enum fate fate)
{
	size_t room = fate == CUT ? len / 3 : len;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;

	OK(kcomm_irecv(ep, 0, 0, buffer(LARGE), LARGE, &req));
	nudge(0);
	WAIT(&req);
	send_word(0, 0, 0);
	if (fate == TAKEN || fate == CUT)
		OK(kcomm_irecv(ep, 0, 1, buf, room, &req));
	nudge(0);
	await(0);
	if (fate == UNEXPECTED) {
		PROGRESS_UNTIL(waiting(0, 1));
		OK(kcomm_irecv(ep, 0, 1, buf, room, &req));
	}
	if (fate != CANCELLED) {
		EQ(kcomm_wait(ep, &req, FOREVER), fate == CUT ? -EMSGSIZE : 0);
		check_pattern(buf, room, 1);
		check_poison(buf + room, len - room);
	}
	serve(0);
	CHECK(!waiting(0, 1));
}

/* The receiver was waiting for the last message, so this one starts before it has answered. */
CASE(bytes_go_unasked, .flags = NET)
{
	static const size_t lens[] = { 16 * KIB + 1, 30001 } /* that any socket has room for */;

	join_two_nodes();
	exchange(next, LARGE);
	for (size_t i = 0; i < COUNT(lens); i++)
		for (enum fate fate = 0; fate < FATES; fate++)
			(rank ? receive_unasked : send_unasked)(lens[i], fate);
}

/* The owner adds with an instruction, its neighbour through a mapping, the others by packets. */
CASE(three_ways_to_one_word, .ranks = { 4 }, .variants = PLAIN | ALLOC, .flags = NET)
{
	enum { EACH = 500 };
	uint8_t seen[4 * EACH] = { 0 };
	_Atomic uint64_t *word;
	struct region region;
	struct kcomm_req req;
	uint64_t old;

	join_two_nodes();
	region = share_region(0, 8, READ_WRITE);
	word = (_Atomic uint64_t *)region.memory;
	if (rank == 0)
		*word = 0;
	meet_serving();
	for (int i = 0; i < EACH; i++) {
		if (rank == 0) {
			old = (*word)++;
			spin();
		} else {
			OK(kcomm_fetch_add(ep, &region.key, 0, 1, &old, &req));
			WAIT(&req);
		}
		LT(old, sizeof(seen));
		seen[old]++;
	}
	OK(kcomm_allreduce(kcomm_world(ep), seen, seen, sizeof(seen), KCOMM_U8, KCOMM_SUM));
	for (size_t i = 0; i < sizeof(seen); i++)
		EQ(seen[i], 1);
	CHECK(rank || *word == sizeof(seen));
}
