// SPDX-License-Identifier: MIT
/* The input is what two ranks say to kcomm-run. At each NUL the other one takes over. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../tools/run/run.h"
#include "fuzz.h"

#define RANKS 2

/* Until it has nothing more to read or to write. What it has written ends with a line. */
static void serve(struct pmi_server *server, const int *ends)
{
	char replies[4096], last[RANKS] = { '\n', '\n' };
	struct pollfd fds[RANKS];
	ssize_t got;

	for (pmi_prepare(server, fds); poll(fds, RANKS, 0); pmi_prepare(server, fds)) {
		pmi_serve(server, fds);
		for (int i = 0; i < RANKS; i++)
			while ((got = recv(ends[i], replies, sizeof(replies), MSG_DONTWAIT)) > 0)
				last[i] = replies[got - 1];
	}
	require(last[0] == '\n' && last[1] == '\n');
}

TARGET(pmi_server)
{
	struct rank ranks[RANKS] = { { .blames = NO_RANK }, { .blames = NO_RANK } };
	struct job job = { .options = &(struct options){ .size = RANKS }, .ranks = ranks };
	struct pmi_server *server = pmi_create(&job);
	int ends[RANKS] = { pmi_add(server, 0), pmi_add(server, 1) };

	for (size_t at = 0, len, rank = 0; at < input->len; at += len + 1, rank = !rank) {
		len = strnlen((const char *)input->data + at, input->len - at);
		send(ends[rank], input->data + at, len, MSG_NOSIGNAL | MSG_DONTWAIT);
		serve(server, ends);
	}
	for (int i = 0; i < RANKS; i++) {
		close(ends[i]);
		pmi_rank_ended(server, i);
		require(ranks[i].blames >= NO_RANK && ranks[i].blames < RANKS);
	}
	pmi_destroy(server);
}
