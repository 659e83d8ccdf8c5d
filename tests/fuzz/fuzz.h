/* SPDX-License-Identifier: MIT */
/* The targets for libFuzzer. They share one program, and FUZZ_TARGET says which it runs. */
#ifndef FUZZ_H
#define FUZZ_H

#include <kcomm.h>
#include <stdio.h>
#include <stdlib.h>

struct input {
	const uint8_t *data;
	size_t len;
};

void target_add(const char *name, void (*run)(struct input *input));

#define TARGET(name)                                                 \
	static void fuzz_##name(struct input *input);                \
	__attribute__((constructor)) static void enlist_##name(void) \
	{                                                            \
		target_add(#name, fuzz_##name);                      \
	}                                                            \
	static void fuzz_##name(struct input *input)

static inline void require(bool holds)
{
	if (!holds)
		abort();
}

/* Each takes from the front of the input, and makes up for its end with zeros. */
void take(struct input *input, void *to, size_t len);
uint8_t take_byte(struct input *input);
/* The rest, up to any NUL. The caller frees it. */
char *take_text(struct input *input);
/* Flips the bits that are set in the next len bytes, so that zeros leave a genuine value. */
void damage(struct input *input, void *value, size_t len);

/* ---- peers.c ---- */

#define PEER 1

struct kc_tcp;
struct kc_tcp_conn;

/* A turn of progress that looks at every socket. */
void turn(struct kcomm_ep *ep);
/* Two endpoints, each the other's PEER, that have exchanged a message through shared memory. */
void open_pair(struct kcomm_ep *pair[2]);
/* Gives the endpoint a TCP transport with no listener. */
struct kc_tcp *open_tcp(struct kcomm_ep *ep);
/* Adds PEER on that transport, with an address that names no host. */
struct kc_tcp_conn *add_tcp_peer(struct kcomm_ep *ep);

#endif
