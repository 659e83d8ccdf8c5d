/* SPDX-License-Identifier: MIT */
/* The targets for libFuzzer. They share one program, and FUZZ_TARGET says which it runs. */
#ifndef FUZZ_H
#define FUZZ_H

#include <kcomm.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/settings.h"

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

struct kc_conn;
struct kc_tcp;
struct kc_transport;

/* A turn of progress that looks at every socket. */
void turn(struct kcomm_ep *ep);
/* Two endpoints, each the other's PEER, that have exchanged a message through shared memory. */
void open_pair(struct kcomm_ep *pair[2]);
/* Returns the place for the endpoint's next transport, which the caller opens. */
struct kc_transport **add_network(struct kcomm_ep *ep);
/* Gives the endpoint a TCP transport with no listener. */
struct kc_tcp *open_tcp(struct kcomm_ep *ep);
/* Adds PEER on that network, with an address that names no host. */
struct kc_conn *add_remote_peer(struct kcomm_ep *ep, enum kc_transport_id id);
/* Gives the conn a proven link, and returns the peer's end of it. */
int admit_peer(struct kc_conn *tcp_conn);

/* ---- victim.c ---- */

#define LARGE (20 * KC_KIB)
#define BUFFERS 10

/* The target sets ep and fd. */
struct victim {
	struct kcomm_ep *ep;
	int fd; /* from admit_peer(), or -1 */
	char *bufs[BUFFERS], *region, *landing;
	struct kcomm_req reqs[BUFFERS];
};

void victim_begin(struct victim *victim);
/* A turn, after which all that it has sent to fd is thrown away. */
void victim_turn(struct victim *victim);
bool victim_is_alone(const struct victim *victim);
/* Once PEER has hung up. */
void victim_end(struct victim *victim);

#endif
