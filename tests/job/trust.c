// SPDX-License-Identifier: MIT
/* Only who has the address gets in, and whatever else calls at the listener does no harm. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "job.h"

/* Connects to this rank's own endpoint. */
static int call_self(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t len = own_listener(&address);

	OK(connect(fd, (struct sockaddr *)&address, len));
	return fd;
}

static bool hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) == 1;
}

CASE(junk_is_dropped, .flags = SHM_ONLY, .env = { "KCOMM_LOG=off" },
     .attr = { .on_peer = record_peer })
{
	uint8_t junk[8192];

	for (size_t len = 1; len <= sizeof(junk); len *= 2) {
		int fd = call_self();

		EQ(send(fd, fill(junk, len, len), len, MSG_NOSIGNAL), len);
		PROGRESS_UNTIL(hung_up(fd));
		close(fd);
	}
	LT(0, counted("refused_links"));
	EQ(peer_log.counts[KCOMM_PEER_JOINED] + peer_log.counts[KCOMM_PEER_DIED], 0);
	exchange(!rank, LARGE);
}

CASE(silence_holds_up_nobody, .flags = SHM_ONLY, .env = { "KCOMM_LOG=off" })
{
	int fds[20];

	for (size_t i = 0; i < COUNT(fds); i++)
		fds[i] = call_self();
	close(call_self());
	meet_serving();
	send_word(next, 0, 1);
	EQ(recv_word(KCOMM_ANY_PEER, 0), 1);
	exchange(!rank, LARGE);
	for (size_t i = 0; i < COUNT(fds); i++) {
		/* That takes some seconds. */
		while (scaled(false, true) && !hung_up(fds[i]))
			spin();
		close(fds[i]);
	}
}

/* Rank 1 writes to rank 0's endpoint, and must be turned away unseen. */
static void turned_away(void (*before_calling)(uint8_t *address))
{
	uint8_t address[KCOMM_ADDRESS_LEN];

	if (rank == 0) {
		OK(kcomm_open(ATTR(.on_peer = record_peer), &ep));
		OK(kcomm_address(ep, address));
	}
	share(0, address, sizeof(address));
	if (rank == 1) {
		before_calling(address);
		OK(kcomm_open(NULL, &ep));
		EQ(perform(OP(SEND, .peer = kcomm_peer_add(ep, address), .flags = KCOMM_DELIVERY)),
		   -ECONNRESET);
	}
	meet_serving();
	EQ(counted("unexpected"), 0);
	EQ(peer_log.counts[KCOMM_PEER_JOINED], 0);
}

static void become_nobody(uint8_t *address)
{
	if (geteuid())
		skip("only root can have two users");
	drop_root();
}

CASE(another_user, .flags = NO_JOIN | SHM_ONLY, .env = { "KCOMM_LOG=off" })
{
	turned_away(become_nobody);
}

CASE(keys_are_never_reused, .ranks = { 1 })
{
	static struct kcomm_key keys[500];
	struct kcomm_mr *mr;
	uint64_t word;

	for (size_t i = 0; i < COUNT(keys); i++) {
		OK(kcomm_mr_register(ep, &word, 8, READ_WRITE, &mr));
		OK(kcomm_mr_key(mr, &keys[i]));
		for (size_t k = 0; k < i; k++)
			EQ(perform(OP(GET, .key = &keys[k], .buf = &word, .len = 1)), -ESTALE);
		OK(kcomm_mr_deregister(mr));
	}
}
