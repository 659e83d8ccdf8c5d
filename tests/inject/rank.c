// SPDX-License-Identifier: MIT
/* The life of one rank, and which errors it may meet. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "inject.h"

#define DESCRIPTORS_MAX 128

struct kcomm_ep *ep, *second_ep;
int rank;

static int descriptors;

static void note(enum kcomm_log_level level, const char *line, void *context)
{
	char *log = trial->members[rank].log;
	size_t used = strlen(log);

	snprintf(log + used, sizeof(trial->members[rank].log) - used, "    rank %d: %s\n", rank,
		 line);
}

void fail(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	note(KCOMM_LOG_ERROR, text, NULL);
	_exit(1);
}

/* Then it is this rank's to report. To the others, a rank that it made leave is a lost peer. */
static bool is_the_fault(int result)
{
	return trial->struck && rank == trial->victim && result == -trial->target.fault->error;
}

static void judge(int result)
{
	bool explained =
		trial->struck && !(trial->target.fault->flags & HARMLESS) &&
		(is_the_fault(result) || result == -ECONNRESET ||
		 (result == -ESTALE && trial->gave_up) ||
		 (result == -EIO && rank != trial->victim && trial->scenario->flags & STAGED));

	if (!explained || (!subject.leaves_no_message && !strcmp(kcomm_last_error(), "no error")))
		fail("the fault does not explain %s: %s", strerrorname_np(-result),
		     kcomm_last_error());
	note(KCOMM_LOG_ERROR, kcomm_last_error(), NULL);
}

int settle_for(int result)
{
	if (result >= 0)
		return result;
	judge(result);
	trial->gave_up = true;
	leave();
}

bool must_repeat(int result)
{
	static bool repeated;

	if (result >= 0 || result == -ECONNRESET || trial->lasting || !is_the_fault(result)) {
		settle_for(result);
		return false;
	}
	judge(result);
	if (repeated)
		fail("one fault has failed a second call");
	return repeated = true;
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void finalize(struct kcomm_ep *endpoint)
{
	int result = endpoint ? kcomm_finalize(endpoint) : 0;

	if (result)
		fail("kcomm_finalize() failed: %s", kcomm_last_error());
}

void leave(void)
{
	note(KCOMM_LOG_INFO, "leaving", NULL);
	finalize(second_ep);
	finalize(ep);
	if (subject.leave)
		subject.leave();
	trial->members[rank].left = true;
	ledger_check();
	/* libfabric 1.17 leaks a connection that it has only just accepted. */
	if (count_descriptors() != descriptors && strcmp(trial->transport, "ofi") != 0 &&
	    !subject.keeps_descriptors)
		fail("%d descriptors are open, not %d", count_descriptors(), descriptors);
	trial->members[rank].passed = true;
	/* For the farewell to the launcher, and for LeakSanitizer. */
	if (trial->scenario->flags & JOINS && rank == trial->victim)
		exit(0);
	_exit(0);
}

static void join(void)
{
	const struct scenario *scenario = trial->scenario;
	struct kcomm_attr attr = { .size = sizeof(attr), .flags = scenario->attr_flags };

	STEP(kcomm_init(&attr, &ep));
	if (!(scenario->flags & COLD) && !trial->full)
		break_the_ice();
}

void rank_main(int number)
{
	rank = number;
	if (subject.enter)
		subject.enter();
	descriptors = count_descriptors();
	kcomm_log_set_hook(note, NULL);
	if (!(trial->scenario->flags & JOINS))
		(subject.join ?: join)();
	faults_begin();
	trial->scenario->run();
	leave();
}
