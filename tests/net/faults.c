// SPDX-License-Identifier: MIT
/* Cut wires, paused peers, and whatever else may turn up at a port. */
#include <arpa/inet.h>
#include <poll.h>

#include "topology.h"

#define TIMEOUT (2 * SEC)
#define SHORT_TIMEOUT .env = { "KCOMM_LINK_TIMEOUT=2s", "KCOMM_LOG=off" }

/* The even ranks wait in silence, and the odd ones with bytes unacknowledged. */
CASE(cut_wire, .ranks = { 4 }, .flags = NET | DEATHS, SHORT_TIMEOUT)
{
	int64_t start;

	join_two_nodes();
	exchange(rank ^ 1, 8);
	settle();
	start = now();
	meet_serving();
	if (rank < 2)
		cut_wire(1);
	meet();
	if (rank % 2)
		send_word(rank ^ 1, 0, 0);
	FAILS(kcomm_recv(ep, rank ^ 1, 1, NULL, 0, NULL), -ECONNRESET, "KCOMM_LINK_TIMEOUT");
	GE(now() - start, TIMEOUT / 2);
	exchange(rank ^ 2, LARGE);
}

/* Leaves rank 1 stopped in the middle of a transfer that no socket can hold. */
static uint8_t *stall(struct kcomm_req *req, size_t len)
{
	uint8_t *buf = buffer(len);

	join_two_nodes();
	exchange(next, LARGE);
	if (rank == 0) {
		OK(kcomm_isend(ep, 1, 0, fill(buf, len, 0), len, req));
		GE(kcomm_progress(ep), 0);
		await(1);
		pause_rank(1);
	} else {
		OK(kcomm_irecv(ep, 0, 0, buf, len, req));
		PROGRESS_UNTIL(counted("large_received") == 2);
		nudge(0);
		await(0);
	}
	return buf;
}

CASE(paused_with_a_full_window, .flags = NET, SHORT_TIMEOUT)
{
	const size_t len = 48 * MIB;
	struct kcomm_req req;
	uint8_t *buf = stall(&req, len);

	if (rank == 0) {
		EQ(kcomm_wait(ep, &req, scaled(3500 * MSEC, 10 * SEC)), -ETIMEDOUT);
		GE(counted("tcp_sent_bytes"), LARGE + 64 * KIB);
		resume_rank(1);
		nudge(1);
	}
	WAIT(&req);
	check_pattern(buf, len, 0);
}

CASE(paused_and_then_cut_off, .flags = NET | DEATHS, SHORT_TIMEOUT)
{
	struct kcomm_req req;

	stall(&req, 48 * MIB);
	EQ(kcomm_wait(ep, &req, scaled(200 * MSEC, 5 * SEC)), -ETIMEDOUT);
	cut_wire(1);
	FAILS(kcomm_wait(ep, &req, 10 * TIMEOUT), -ECONNRESET, "KCOMM_LINK_TIMEOUT");
	kill_rank(1);
}

/* The two are connected, and then nothing reaches rank 1. */
static void deafen_rank_1(void)
{
	join_two_nodes();
	exchange(next, 8);
	meet_serving();
	if (rank == 1)
		cut_wire(1);
	meet();
}

/* What it sent is still in its socket, and a message that it will never read is on its way. */
CASE(finalize_delivers_over_a_bad_wire, .flags = NET)
{
	deafen_rank_1();
	if (rank == 0) {
		for (int i = 0; i < 10; i++)
			send_pattern(1, i, 1000);
		nudge(1);
		OK(leave());
		return;
	}
	await(0);
	nap(50 * MSEC);
	send_word(0, 0, 0);
	mend_wires();
	await_exit(0);
	for (int i = 0; i < 10; i++)
		expect_pattern(0, i, 1000);
	FAILS(kcomm_recv(ep, 0, 0, NULL, 0, NULL), -ECONNRESET, "closed");
}

CASE(finalize_owns_up_to_a_loss, .flags = NET, .attr = { .linger_ns = 100 * MSEC })
{
	deafen_rank_1();
	if (rank == 0) {
		send_word(1, 0, 0);
		FAILS(leave(), -ETIMEDOUT, "KCOMM_LINGER");
	}
	meet();
	if (rank == 1)
		leave();
}

static struct sockaddr *place(struct sockaddr_in *name, const char *host, uint16_t port)
{
	*name = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	EQ(inet_pton(AF_INET, host, &name->sin_addr), 1);
	return (struct sockaddr *)name;
}

static int call(const char *host, uint16_t port)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in name;

	OK(connect(fd, place(&name, host, port), sizeof(name)));
	return fd;
}

static void expect_hang_up(int fd)
{
	PROGRESS_UNTIL(poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) == 1);
	close(fd);
}

CASE(junk_and_silence, .flags = NET, .attr = { .on_peer = record_peer })
{
	uint8_t junk[4096];
	uint16_t port;
	int fds[200];

	join_two_nodes();
	port = tcp_port();
	for (size_t len = 2; len <= sizeof(junk); len *= 2) {
		int fd = call("127.0.0.1", port);

		/* The longer ones begin as a greeting does. */
		fill(junk, len, len);
		memcpy(junk, len >= 128 ? "kc\1" : "GET", 4);
		EQ(send(fd, junk, len, MSG_NOSIGNAL), len);
		expect_hang_up(fd);
	}
	EQ(counted("refused_links"), 12);
	for (size_t i = 0; i < COUNT(fds); i++)
		fds[i] = call("127.0.0.1", port);
	meet();
	exchange(next, LARGE);
	/* The oldest make way at once, and the rest go after some seconds. */
	for (size_t i = 0; i < COUNT(fds); i++) {
		if ((int64_t)i < scaled(50, COUNT(fds)))
			expect_hang_up(fds[i]);
		else
			close(fds[i]);
	}
	EQ(peer_log.counts[KCOMM_PEER_JOINED] + peer_log.counts[KCOMM_PEER_DIED], 0);
}

/* Rank 1 writes it into its own connection to rank 0, behind the library's back. */
static void send_malformed(const uint32_t frame[4])
{
	int fd = -1;

	join_two_nodes();
	if (rank < 2) {
		exchange(!rank, LARGE);
		PROGRESS_UNTIL(tcp_sockets(&fd) == 1);
	}
	meet_serving();
	if (rank == 1)
		EQ(send(fd, frame, 16, MSG_NOSIGNAL), 16);
	if (rank < 2)
		EQ(kcomm_recv(ep, !rank, 0, NULL, 0, NULL), -ECONNRESET);
	meet_serving();
	exchange(3 - rank, LARGE);
	exchange(rank ^ 2, LARGE);
}

CASE(malformed_frame, .ranks = { 4 }, .flags = NET | DEATHS)
{
	send_malformed((uint32_t[4]){ 0, 1000000 });
}

CASE(malformed_packet, .ranks = { 4 }, .flags = NET | DEATHS)
{
	send_malformed((uint32_t[4]){ 2 }); /* a put with no body */
}

/* ---- Another host has the server's best address, and its port too ---- */

enum { CLIENT, SERVER, BYSTANDER };

static const char private[] = "a message for the server alone";

static void overhear(uint16_t port, uint8_t addresses[2][KCOMM_ADDRESS_LEN], bool echo)
{
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), fd;
	uint8_t heard[4096];
	struct sockaddr_in name;
	size_t len = 0;
	ssize_t got;

	OK(bind(listener, place(&name, "10.0.1.2", port), sizeof(name)));
	OK(listen(listener, 8));
	nudge(CLIENT);
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	while ((got = recv(fd, heard + len, sizeof(heard) - len, 0)) > 0) {
		if (echo)
			send(fd, heard + len, got, MSG_NOSIGNAL);
		len += got;
	}
	LT(0, len);
	CHECK(!memmem(heard, len, private, 8));
	/* An address holds its secret here. */
	CHECK(!memmem(heard, len, addresses[CLIENT] + 24, 8));
	CHECK(!memmem(heard, len, addresses[SERVER] + 24, 8));
	close(fd);
	close(listener);
}

static void wrong_host_answers(bool echo)
{
	uint8_t addresses[2][KCOMM_ADDRESS_LEN];
	char message[sizeof(private)];
	uint16_t port;

	make_nodes(3);
	lay_wire(1, CLIENT, BYSTANDER);
	lay_wire(2, CLIENT, SERVER);
	if (rank == SERVER)
		add_bridge("inside", "10.0.1.2/24");
	if (rank != BYSTANDER) {
		OK(kcomm_open(ATTR(.flags = rank == SERVER ? KCOMM_NETWORK : 0), &ep));
		OK(kcomm_address(ep, addresses[rank]));
	}
	port = tcp_port();
	share(SERVER, &port, sizeof(port));
	share(SERVER, addresses[SERVER], KCOMM_ADDRESS_LEN);
	share(CLIENT, addresses[CLIENT], KCOMM_ADDRESS_LEN);
	if (rank == BYSTANDER) {
		overhear(port, addresses, echo);
	} else if (rank == CLIENT) {
		await(BYSTANDER);
		OK(perform(OP(SEND, .peer = kcomm_peer_add(ep, addresses[SERVER]), .buf = private,
			      .len = sizeof(private), .flags = KCOMM_SYNC)));
	} else {
		OK(kcomm_recv(ep, KCOMM_ANY_PEER, 0, message, sizeof(message), NULL));
		check_same(message, private, sizeof(private));
	}
}

CASE(wrong_host_stays_silent, .ranks = { 3 }, .flags = NET)
{
	wrong_host_answers(false);
}

CASE(wrong_host_echoes, .ranks = { 3 }, .flags = NET)
{
	wrong_host_answers(true);
}
