// SPDX-License-Identifier: MIT
/*
 * Relays ranks' output so that lines stay whole and prompts still appear.
 *
 * An unfinished line is shown once it has lain for a moment, and its stream then has the floor:
 * others are held back until the line ends, or until they have waited too long and it is broken.
 * All this runs on its own thread, so a stalled reader delays no signal and no PMI request.
 */
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run.h"

#define PROMPT_NS (50 * KC_MS)
#define PATIENCE_NS (2 * KC_SECOND)
#define HOLD_LEN (64 * KC_KIB)

struct sink {
	int fd;
	bool terminal;
	int error;
	struct stream *floor; /* whose line is unfinished */
	bool wanted; /* by another stream */
	int64_t waited_ns; /* for that line; time lost to a slow reader does not count */
};

struct stream {
	struct sink *sink;
	int fd; /* -1 after its end */
	char *held;
	size_t len;
	size_t lines_len; /* the part of it that is whole lines */
	int64_t due_ns; /* when to show the rest */
};

struct output {
	struct sink sinks[2];
	size_t sink_count; /* 1 if standard output and error are one file */
	struct stream *streams;
	size_t count;
	int finish_fd, done_fd;
	pthread_t thread;
};

static void emit(struct sink *sink, const char *text, size_t len)
{
	while (len && !sink->error) {
		ssize_t written = write(sink->fd, text, len);

		if (written >= 0) {
			text += written;
			len -= written;
		} else if (errno == EAGAIN) {
			poll_until(&(struct pollfd){ sink->fd, POLLOUT, 0 }, 1, NEVER);
		} else if (errno != EINTR) {
			sink->error = errno;
		}
	}
}

static void end_stream(struct stream *stream)
{
	if (stream->fd >= 0)
		close(stream->fd);
	stream->fd = -1;
}

static void take_in(struct stream *stream)
{
	const char *newline;
	ssize_t got;

	if (!stream->held)
		stream->held = must(malloc(HOLD_LEN));
	got = read(stream->fd, stream->held + stream->len, HOLD_LEN - stream->len);
	if (got <= 0) {
		end_stream(stream);
		return;
	}
	newline = memrchr(stream->held + stream->len, '\n', got);
	if (newline || stream->len == stream->lines_len)
		stream->due_ns = kc_now_ns() + PROMPT_NS;
	if (newline)
		stream->lines_len = newline + 1 - stream->held;
	stream->len += got;
}

static size_t ready_len(const struct stream *stream, int64_t time_ns)
{
	if (stream->lines_len)
		return stream->lines_len;
	if (stream->sink->floor == stream || stream->fd < 0 || stream->len == HOLD_LEN ||
	    time_ns >= stream->due_ns)
		return stream->len;
	return 0;
}

static bool take_floor(struct stream *stream)
{
	struct sink *sink = stream->sink;
	const struct stream *holder = sink->floor;

	if (!holder || holder == stream)
		return true;
	if ((holder->fd >= 0 || holder->len) && sink->waited_ns < PATIENCE_NS) {
		sink->wanted = true;
		return false;
	}
	emit(sink, "\n", 1);
	return true;
}

/* Writes what it may, and returns when to come back for the rest. */
static int64_t give_out(struct stream *stream, int64_t time_ns)
{
	struct sink *sink = stream->sink;
	size_t len = ready_len(stream, time_ns);

	if (len) {
		if (!take_floor(stream))
			return time_ns + PATIENCE_NS - sink->waited_ns;
		emit(sink, stream->held, len);
		if (sink->floor != stream || stream->lines_len)
			sink->waited_ns = 0;
		sink->floor = stream->lines_len ? NULL : stream;
		stream->len -= len;
		stream->lines_len = 0;
		memmove(stream->held, stream->held + len, stream->len);
	}
	/* The rank then gets SIGPIPE, as it would have by itself. */
	if (sink->error)
		end_stream(stream);
	if (!stream->len)
		return NEVER;
	return stream->fd < 0 ? time_ns : stream->due_ns;
}

static int64_t give_out_all(struct output *output, int64_t time_ns)
{
	int64_t next_ns = NEVER;

	/* First whoever has the floor, since that may free it. */
	for (size_t i = 0; i < output->sink_count; i++) {
		output->sinks[i].wanted = false;
		if (output->sinks[i].floor)
			give_out(output->sinks[i].floor, time_ns);
	}
	for (size_t i = 0; i < output->count; i++) {
		int64_t due_ns = give_out(&output->streams[i], time_ns);

		next_ns = due_ns < next_ns ? due_ns : next_ns;
	}
	return next_ns;
}

/* Returns how many streams are not done with. */
static size_t prepare(const struct output *output, struct pollfd *fds)
{
	size_t active = 0;

	for (size_t i = 0; i < output->count; i++) {
		const struct stream *stream = &output->streams[i];

		fds[i] = (struct pollfd){ stream->len < HOLD_LEN ? stream->fd : -1, POLLIN, 0 };
		active += stream->fd >= 0 || stream->len;
	}
	return active;
}

static void *relay(void *argument)
{
	struct output *output = argument;
	struct pollfd *fds = must(calloc(output->count + 1, sizeof(*fds)));
	int64_t next_ns = NEVER;

	fds[output->count] = (struct pollfd){ output->finish_fd, POLLIN, 0 };
	while (prepare(output, fds)) {
		/* Once told to finish, an empty stream has ended, even if a stranger holds it. */
		bool finishing = fds[output->count].revents;
		int64_t before_ns = kc_now_ns(), time_ns;

		poll_until(fds, output->count + 1, next_ns);
		time_ns = kc_now_ns();
		for (size_t i = 0; i < output->sink_count; i++)
			if (output->sinks[i].wanted)
				output->sinks[i].waited_ns += time_ns - before_ns;
		for (size_t i = 0; i < output->count; i++)
			if (fds[i].revents || (finishing && fds[i].fd >= 0))
				take_in(&output->streams[i]);
		next_ns = give_out_all(output, time_ns);
	}
	free(fds);
	eventfd_write(output->done_fd, 1);
	return NULL;
}

struct output *output_create(int size)
{
	struct output *output = must(calloc(1, sizeof(*output)));
	struct stat out, error;

	if (fstat(STDOUT_FILENO, &out) || fstat(STDERR_FILENO, &error))
		err(EXIT_LAUNCHER, "cannot examine standard output");
	output->sink_count = out.st_dev == error.st_dev && out.st_ino == error.st_ino ? 1 : 2;
	output->sinks[0] = (struct sink){ .fd = STDOUT_FILENO, .terminal = isatty(STDOUT_FILENO) };
	output->sinks[1] = (struct sink){ .fd = STDERR_FILENO };
	output->streams = must(calloc(size * output->sink_count, sizeof(struct stream)));
	output->finish_fd = eventfd(0, EFD_CLOEXEC);
	output->done_fd = eventfd(0, EFD_CLOEXEC);
	if (output->finish_fd < 0 || output->done_fd < 0)
		err(EXIT_LAUNCHER, "cannot make an eventfd");
	return output;
}

/* Behind a pipe, stdio would keep a rank's lines from the user's terminal until it exits. */
static bool open_terminal(const struct sink *sink, int ends[2])
{
	struct winsize window = { 0 };
	struct termios modes;

	if (!sink->terminal || tcgetattr(sink->fd, &modes))
		return false;
	modes.c_oflag &= ~OPOST;
	ioctl(sink->fd, TIOCGWINSZ, &window);
	if (openpty(&ends[0], &ends[1], NULL, &modes, &window))
		return false;
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	return true;
}

void output_add(struct output *output, int fds[2])
{
	for (size_t i = 0; i < output->sink_count; i++) {
		struct sink *sink = &output->sinks[i];
		int ends[2];

		if (!open_terminal(sink, ends) && pipe2(ends, O_CLOEXEC))
			err(EXIT_LAUNCHER, "cannot make a pipe");
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
		output->streams[output->count++] = (struct stream){ .sink = sink, .fd = ends[0] };
		fds[1] = fds[i] = ends[1];
	}
}

int output_start(struct output *output)
{
	errno = pthread_create(&output->thread, NULL, relay, output);
	if (errno)
		err(EXIT_LAUNCHER, "cannot start a thread");
	return output->done_fd;
}

void output_finish(struct output *output)
{
	eventfd_write(output->finish_fd, 1);
}

bool output_destroy(struct output *output, bool more)
{
	struct sink *errors = &output->sinks[output->sink_count - 1];
	bool whole = true;

	pthread_join(output->thread, NULL);
	if (more && errors->floor)
		emit(errors, "\n", 1);
	for (size_t i = 0; i < output->sink_count; i++)
		if (output->sinks[i].error && output->sinks[i].error != EPIPE) {
			warnx("cannot write the ranks' output: %s",
			      strerror(output->sinks[i].error));
			whole = false;
		}
	for (size_t i = 0; i < output->count; i++)
		free(output->streams[i].held);
	close(output->finish_fd);
	close(output->done_fd);
	free(output->streams);
	free(output);
	return whole;
}
