/* SPDX-License-Identifier: MIT */
/* Tries one path for real, in processes of its own, so that no failure of theirs is ours. */
#ifndef KCOMMCTL_TRIAL_H
#define KCOMMCTL_TRIAL_H

#include "ctl.h"

#define TRIAL_TEXT_LEN 512

struct trial {
	/* NAME=VALUE, on top of settings that allow nothing but plain shared memory. */
	const char *settings[3];
	/* Two ranks exchange large messages, and this counter must move. With none, an endpoint
	 * is only opened for other nodes, and closed. */
	const char *counter;
	bool shared_heap; /* the messages are in kcomm_alloc() memory */
	bool slow_link; /* once the cue is heard, the counter may take a while */
	const char *cue; /* the start of a log line that is wanted, or NULL */
};

struct outcome {
	bool works;
	int error; /* the errno of the call that failed, or 0 */
	int signal; /* what killed a rank, or 0 */
	char cause[TRIAL_TEXT_LEN]; /* unless it works */
	char heard[TRIAL_TEXT_LEN]; /* what followed the cue */
};

struct outcome run_trial(const struct trial *trial);

#endif
