// SPDX-License-Identifier: MIT
/* Serves PMI-1, with the additions in boot/pmi_line.h. It never blocks on a rank. */
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "boot/pmi_line.h"
#include "run.h"
#include "util/parse.h"

#define KEY_LEN 64

struct client {
	int fd; /* -1 once it is lost */
	const char *awaits; /* the reply that will end its barrier, or NULL */
	char *share; /* its line of an allgather */
	char *unsent;
	size_t unsent_len;
	size_t input_len;
	char input[2 * KC_PMI_LINE_LEN];
};

struct pmi_server {
	struct job *job;
	int size;
	int waiting; /* ranks in the barrier */
	int lost; /* the first rank to go; no barrier can complete after that */
	void *store; /* a tsearch() tree of "key\0value" */
	struct client clients[];
};

static void flush(struct client *client)
{
	ssize_t sent =
		send(client->fd, client->unsent, client->unsent_len, MSG_NOSIGNAL | MSG_DONTWAIT);

	if (sent < 0)
		sent = errno == EAGAIN ? 0 : (ssize_t)client->unsent_len;
	client->unsent_len -= sent;
	memmove(client->unsent, client->unsent + sent, client->unsent_len);
}

static kc_printf(2) void reply(struct client *client, const char *format, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, format);
	len = vasprintf(&text, format, args);
	va_end(args);
	must(len < 0 ? NULL : text);
	client->unsent = must(realloc(client->unsent, client->unsent_len + len));
	memcpy(client->unsent + client->unsent_len, text, len);
	client->unsent_len += len;
	free(text);
	flush(client);
}

static void complete_barrier(struct pmi_server *server)
{
	char *shares;
	size_t len;
	FILE *stream = must(open_memstream(&shares, &len));

	for (int i = 0; i < server->size; i++)
		fprintf(stream, "%s\n", server->clients[i].share ?: "");
	must(fclose(stream) ? NULL : shares);

	for (int i = 0; i < server->size; i++) {
		struct client *client = &server->clients[i];

		reply(client, "cmd=%s rc=0\n%s", client->awaits, client->share ? shares : "");
		client->awaits = NULL;
	}
	server->waiting = 0;
	free(shares);
}

static void fail_barrier(struct pmi_server *server)
{
	for (int i = 0; i < server->size; i++) {
		struct client *client = &server->clients[i];

		if (client->awaits && client->fd >= 0) {
			reply(client, "cmd=%s rc=-1 lost=%d\n", client->awaits, server->lost);
			server->job->ranks[i].blames = server->lost;
		}
		client->awaits = NULL;
	}
	server->waiting = 0;
	server->job->ranks[server->lost].deserted = true;
	server->job->failed = true;
}

static void enter_barrier(struct pmi_server *server, int rank, const char *awaits, char *share)
{
	struct client *client = &server->clients[rank];

	free(client->share);
	client->share = share;
	server->waiting += !client->awaits;
	client->awaits = awaits;
	if (server->lost != NO_RANK)
		fail_barrier(server);
	else if (server->waiting == server->size)
		complete_barrier(server);
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void store(struct pmi_server *server, const char *key, const char *value)
{
	char *pair = must(malloc(strlen(key) + strlen(value) + 2)), **slot;

	stpcpy(stpcpy(pair, key) + 1, value);
	slot = must(tsearch(pair, &server->store, compare_keys));
	if (*slot != pair)
		free(*slot);
	*slot = pair;
}

static int number_field(const char *line, const char *name, int min, int max, int fallback)
{
	char text[16];

	if (kc_pmi_field(line, name, text, sizeof(text)))
		kc_parse_int(text, min, max, &fallback);
	return fallback;
}

static void on_init(struct pmi_server *server, int rank, const char *line)
{
	/* A wrapper may run several programs in turn. */
	server->job->ranks[rank].joined = true;
	server->job->ranks[rank].left_ns = 0;
	reply(&server->clients[rank],
	      "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d kcomm=1\n",
	      kc_pmi_field_is(line, "pmi_version", "1") ? 0 : -1);
}

static void on_finalize(struct pmi_server *server, int rank, const char *line)
{
	server->job->ranks[rank].joined = false;
	server->job->ranks[rank].left_ns = kc_now_ns();
	reply(&server->clients[rank], "cmd=finalize_ack rc=0\n");
}

static void on_abort(struct pmi_server *server, int rank, const char *line)
{
	struct rank *state = &server->job->ranks[rank];

	state->status = W_EXITCODE(number_field(line, "exitcode", 1, 255, EXIT_FAILURE), 0);
	state->aborted = true;
	state->left_ns = kc_now_ns();
	server->job->failed = true;
	/* It expects no reply, and may wait for the end. */
	shutdown(server->clients[rank].fd, SHUT_RDWR);
}

static void on_universe(struct pmi_server *server, int rank, const char *line)
{
	reply(&server->clients[rank], "cmd=universe_size rc=0 size=%d\n", server->size);
}

static void on_put(struct pmi_server *server, int rank, const char *line)
{
	char key[KEY_LEN + 1], value[KC_PMI_LINE_LEN + 1];
	bool valid = kc_pmi_field(line, "key", key, sizeof(key)) &&
		     kc_pmi_field(line, "value", value, sizeof(value));

	if (valid)
		store(server, key, value);
	reply(&server->clients[rank], "cmd=put_result %s\n",
	      valid ? "rc=0 msg=success" : "rc=-1 msg=bad_key_or_value");
}

static void on_get(struct pmi_server *server, int rank, const char *line)
{
	char key[KEY_LEN + 1], **slot = NULL;

	if (kc_pmi_field(line, "key", key, sizeof(key)))
		slot = tfind(key, &server->store, compare_keys);
	if (slot)
		reply(&server->clients[rank], "cmd=get_result rc=0 msg=success value=%s\n",
		      *slot + strlen(*slot) + 1);
	else
		reply(&server->clients[rank], "cmd=get_result rc=-1 msg=key_not_found\n");
}

static void on_barrier(struct pmi_server *server, int rank, const char *line)
{
	enter_barrier(server, rank, "barrier_out", NULL);
}

static void on_allgather(struct pmi_server *server, int rank, const char *line)
{
	char value[KC_PMI_LINE_LEN] = "";

	kc_pmi_field(line, "value", value, sizeof(value));
	enter_barrier(server, rank, "kcomm_gathered", must(strdup(value)));
}

static void on_lost(struct pmi_server *server, int rank, const char *line)
{
	server->job->ranks[rank].blames = number_field(line, "rank", 0, server->size - 1, NO_RANK);
}

static const struct {
	const char *name;
	void (*handler)(struct pmi_server *server, int rank, const char *line);
	const char *answer; /* for those with no handler */
} commands[] = {
	{ "init", .handler = on_init },
	{ "kcomm_allgather", .handler = on_allgather },
	{ "kcomm_lost", .handler = on_lost },
	{ "finalize", .handler = on_finalize },
	{ "abort", .handler = on_abort },
	{ "put", .handler = on_put },
	{ "get", .handler = on_get },
	{ "barrier_in", .handler = on_barrier },
	{ "get_universe_size", .handler = on_universe },
	{ "get_maxes", .answer = "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024" },
	{ "get_my_kvsname", .answer = "my_kvsname rc=0 kvsname=kcomm" },
	{ "get_appnum", .answer = "appnum rc=0 appnum=0" },
};

static void dispatch(struct pmi_server *server, int rank, const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!kc_pmi_field_is(line, "cmd", commands[i].name))
			continue;
		if (commands[i].handler)
			commands[i].handler(server, rank, line);
		else
			reply(&server->clients[rank], "cmd=%s\n", commands[i].answer);
		return;
	}
	reply(&server->clients[rank], "cmd=error rc=-1 msg=unknown_command\n");
}

static void lose(struct pmi_server *server, int rank)
{
	struct client *client = &server->clients[rank];

	if (client->fd < 0)
		return;
	close(client->fd);
	client->fd = -1;
	if (server->lost == NO_RANK)
		server->lost = rank;
	if (server->waiting)
		fail_barrier(server);
}

/* A line that fills the buffer makes the next read empty, and so loses the rank. */
static void receive(struct pmi_server *server, int rank)
{
	struct client *client = &server->clients[rank];
	char *line = client->input, *end = line + client->input_len, *newline;
	ssize_t got =
		recv(client->fd, end, sizeof(client->input) - client->input_len, MSG_DONTWAIT);

	if (got <= 0) {
		if (!got || errno != EAGAIN)
			lose(server, rank);
		return;
	}
	for (end += got; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		*newline = '\0';
		dispatch(server, rank, line);
	}
	client->input_len = end - line;
	memmove(client->input, line, client->input_len);
	if (client->input_len == sizeof(client->input))
		warnx("rank %d sent a PMI-1 line of over %zu bytes", rank, sizeof(client->input));
}

struct pmi_server *pmi_create(struct job *job)
{
	int size = job->options->size;
	struct pmi_server *server = must(calloc(1, sizeof(*server) + size * sizeof(struct client)));
	char mapping[32];

	server->job = job;
	server->size = size;
	server->lost = NO_RANK;
	/* MPICH asks where the ranks are: all on one node. */
	snprintf(mapping, sizeof(mapping), "(vector,(0,1,%d))", size);
	store(server, "PMI_process_mapping", mapping);
	return server;
}

int pmi_add(struct pmi_server *server, int rank)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		err(EXIT_LAUNCHER, "cannot make a socket for rank %d", rank);
	server->clients[rank].fd = ends[0];
	return ends[1];
}

void pmi_prepare(const struct pmi_server *server, struct pollfd *fds)
{
	for (int i = 0; i < server->size; i++) {
		const struct client *client = &server->clients[i];

		fds[i] = (struct pollfd){ client->fd, client->unsent_len ? POLLOUT : POLLIN, 0 };
	}
}

void pmi_serve(struct pmi_server *server, const struct pollfd *fds)
{
	for (int i = 0; i < server->size; i++) {
		if (!fds[i].revents || server->clients[i].fd < 0)
			continue;
		if (server->clients[i].unsent_len)
			flush(&server->clients[i]);
		else
			receive(server, i);
	}
}

void pmi_rank_ended(struct pmi_server *server, int rank)
{
	struct rank *state = &server->job->ranks[rank];

	/* Its last words may say whom it blames. */
	if (server->clients[rank].fd >= 0)
		receive(server, rank);
	lose(server, rank);
	if (!state->left_ns)
		state->left_ns = kc_now_ns();
}

void pmi_hang_up(struct pmi_server *server)
{
	server->waiting = 0;
	for (int i = 0; i < server->size; i++)
		lose(server, i);
}

void pmi_destroy(struct pmi_server *server)
{
	pmi_hang_up(server);
	for (int i = 0; i < server->size; i++) {
		free(server->clients[i].share);
		free(server->clients[i].unsent);
	}
	tdestroy(server->store, free);
	free(server);
}
