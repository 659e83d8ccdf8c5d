// SPDX-License-Identifier: MIT
/* kcomm-bench's lists and ranges of sizes. */
#include <err.h>
#include <setjmp.h>
#include <string.h>

#include "fuzz.h"

static jmp_buf refused;
static char *list_copy;

/* It exits on a mistake, and leaves its copy of the list to that. */
#define errx(status, ...) ((void)snprintf(NULL, 0, __VA_ARGS__), longjmp(refused, 1))
#define strdup(text) (list_copy = strdup(text))
/* NOLINTNEXTLINE(bugprone-suspicious-include): for the above */
#include "../../tools/bench/options.c"

const struct workload *workload_at(size_t index)
{
	return NULL;
}

TARGET(sizes)
{
	char *text = take_text(input);
	struct sizes sizes = { 0 };

	if (setjmp(refused)) {
		free(list_copy);
	} else {
		add_sizes(&sizes, text);
		require(sizes.count && sizes.count <= SIZES_MAX);
		for (size_t i = 0; i < sizes.count; i++)
			require(sizes.items[i] <= RUN_SIZE_MAX);
	}
	free(text);
}
