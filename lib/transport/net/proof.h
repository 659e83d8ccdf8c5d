/* SPDX-License-Identifier: MIT */
/*
 * How two endpoints prove themselves without showing a secret.
 *
 * The dialler's HELLO and the listener's WELCOME are signed with the listener's secret, and
 * each signature covers the IP address that was dialled. The WELCOME's also covers the HELLO.
 * So whoever answers at a wrong address can neither pass for the listener nor use the HELLO
 * at the right one. Nor does it learn anything: the dialler's address, and the bytes that it
 * sends before it has been welcomed, are veiled.
 */
#ifndef KC_TRANSPORT_NET_PROOF_H
#define KC_TRANSPORT_NET_PROOF_H

#include <nettle/chacha.h>
#include <netinet/in.h>

#include "transport/transport.h"

#define KC_NONCE_LEN 16

struct kc_greeting {
	uint16_t magic;
	uint16_t version;
	uint32_t link; /* HELLO: the dialler's number for this link */
	int64_t timeout_ns; /* the sender's KCOMM_LINK_TIMEOUT */
	uint8_t nonce[KC_NONCE_LEN]; /* the sender's, for all its links to this peer */
	struct kc_address from; /* HELLO */
	uint8_t signature[32];
};

/* Each takes a greeting with the fields from link to from filled in. */
void kc_hello_sign(struct kc_greeting *hello, const struct kc_address *listener,
		   const struct in6_addr *dialled);
void kc_welcome_sign(struct kc_greeting *welcome, const struct kc_greeting *hello,
		     const struct kc_address *listener);
/* True if it is genuine. Then *from is the dialler's address. */
bool kc_hello_check(const struct kc_greeting *hello, const struct kc_address *listener,
		    const struct in6_addr *dialled, struct kc_address *from);
bool kc_welcome_check(const struct kc_greeting *welcome, const struct kc_greeting *hello,
		      const struct kc_address *listener);

/* The veil over a stream, from its reader's secret and its writer's nonce. */
void kc_veil_init(struct chacha_ctx *veil, const struct kc_address *reader,
		  const uint8_t nonce[KC_NONCE_LEN]);
/* Puts it on, or takes it off, the bytes at that offset in the stream. */
void kc_veil(struct chacha_ctx *veil, uint64_t offset, void *bytes, size_t len);

#endif
