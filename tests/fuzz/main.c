// SPDX-License-Identifier: MIT
/* Chooses the target, and hands out its input. */
#include <string.h>

#include "fuzz.h"
#include "util/base.h"

static struct target {
	const char *name;
	void (*run)(struct input *input);
} targets[32], *chosen;
static size_t count;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

void target_add(const char *name, void (*run)(struct input *input))
{
	require(count < ARRAY_SIZE(targets));
	targets[count++] = (struct target){ name, run };
}

static void refuse_errors(enum kcomm_log_level level, const char *line, void *context)
{
	fprintf(stderr, "%s\n", line);
	abort();
}

/* Without FUZZ_TARGET it lists them. With FUZZ_SOUND, a peer that is dropped is a failure. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; i < count; i++)
		if (!name)
			puts(targets[i].name);
		else if (!strcmp(name, targets[i].name))
			chosen = &targets[i];
	if (name && !chosen)
		fprintf(stderr, "there is no target '%s'\n", name);
	if (!chosen)
		exit(name ? 2 : 0);
	kcomm_log_set_level(getenv("FUZZ_SOUND") ? KCOMM_LOG_ERROR : KCOMM_LOG_OFF);
	kcomm_log_set_hook(refuse_errors, NULL);
	unsetenv("KCOMM_TRANSPORTS");
	setenv("KCOMM_MODULE", "off", 1);
	/* A peer is in this same process, so its addresses must not be believed. */
	setenv("KCOMM_CMA", "off", 1);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	chosen->run(&(struct input){ data, len });
	return 0;
}

void take(struct input *input, void *to, size_t len)
{
	memset(to, 0, len);
	damage(input, to, len);
}

uint8_t take_byte(struct input *input)
{
	uint8_t byte;

	take(input, &byte, 1);
	return byte;
}

char *take_text(struct input *input)
{
	char *text = strndup((const char *)input->data, input->len);

	require(text);
	input->len = 0;
	return text;
}

/* Its own loop is of no interest to the fuzzer. */
__attribute__((no_sanitize("coverage"))) void damage(struct input *input, void *value, size_t len)
{
	len = kc_min(len, input->len);
	for (size_t i = 0; i < len; i++)
		((uint8_t *)value)[i] ^= input->data[i];
	input->data += len;
	input->len -= len;
}
