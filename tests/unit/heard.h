/* SPDX-License-Identifier: MIT */
/* A log hook that keeps what it hears. */
#ifndef KC_TESTS_HEARD_H
#define KC_TESTS_HEARD_H

#include <stdio.h>

#include "unit.h"

struct heard {
	unsigned lines;
	enum kcomm_log_level level; /* of the last */
	char text[2048];
};

static inline void hear(enum kcomm_log_level level, const char *line, void *context)
{
	struct heard *heard = context;
	size_t used = strlen(heard->text);

	heard->lines++;
	heard->level = level;
	snprintf(heard->text + used, sizeof(heard->text) - used, "%s\n", line);
}

#endif
