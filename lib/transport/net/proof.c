// SPDX-License-Identifier: MIT
/* Signs greetings with HMAC-SHA-256, and veils bytes with ChaCha20. */
#include "transport/net/proof.h"

#include <nettle/hmac.h>
#include <nettle/memops.h>

#define SIGNED_LEN offsetof(struct kc_greeting, signature)

enum purpose { HELLO, WELCOME, ADDRESS, STREAM };

static void derive(uint8_t digest[SHA256_DIGEST_SIZE], const struct kc_address *owner,
		   uint8_t purpose, const void *text, size_t len, const void *more, size_t more_len)
{
	struct hmac_sha256_ctx hmac;

	hmac_sha256_set_key(&hmac, KC_SECRET_LEN, owner->name.secret);
	hmac_sha256_update(&hmac, 1, &purpose);
	hmac_sha256_update(&hmac, len, text);
	hmac_sha256_update(&hmac, more_len, more);
	hmac_sha256_digest(&hmac, SHA256_DIGEST_SIZE, digest);
}

static void weave(struct chacha_ctx *veil, const struct kc_address *reader, enum purpose purpose,
		  const uint8_t nonce[KC_NONCE_LEN])
{
	uint8_t key[CHACHA_KEY_SIZE];

	derive(key, reader, purpose, nonce, KC_NONCE_LEN, "", 0);
	chacha_set_key(veil, key);
	chacha_set_nonce(veil, nonce);
}

void kc_veil_init(struct chacha_ctx *veil, const struct kc_address *reader,
		  const uint8_t nonce[KC_NONCE_LEN])
{
	weave(veil, reader, STREAM, nonce);
}

void kc_veil(struct chacha_ctx *veil, uint64_t offset, void *bytes, size_t len)
{
	uint64_t counter = offset / CHACHA_BLOCK_SIZE;
	size_t skip = offset % CHACHA_BLOCK_SIZE, first = kc_min(len, CHACHA_BLOCK_SIZE - skip);
	uint8_t block[CHACHA_BLOCK_SIZE] = { 0 }, *rest = (uint8_t *)bytes + first;

	chacha_set_counter(veil, (const uint8_t *)&counter);
	chacha_crypt(veil, sizeof(block), block, block);
	memxor(bytes, block + skip, first);
	chacha_crypt(veil, len - first, rest, rest);
}

static void veil_address(struct kc_address *address, const struct kc_greeting *hello,
			 const struct kc_address *listener)
{
	struct chacha_ctx veil;

	weave(&veil, listener, ADDRESS, hello->nonce);
	kc_veil(&veil, 0, address, sizeof(*address));
}

static void sign(struct kc_greeting *greeting, const struct kc_address *listener,
		 enum purpose purpose, const void *context, size_t len)
{
	greeting->magic = KC_ADDRESS_MAGIC;
	greeting->version = KC_WIRE_VERSION;
	derive(greeting->signature, listener, purpose, greeting, SIGNED_LEN, context, len);
}

static bool check(const struct kc_greeting *greeting, const struct kc_address *listener,
		  enum purpose purpose, const void *context, size_t len)
{
	struct kc_greeting genuine = *greeting;

	sign(&genuine, listener, purpose, context, len);
	return memeql_sec(&genuine, greeting, sizeof(genuine));
}

void kc_hello_sign(struct kc_greeting *hello, const struct kc_address *listener,
		   const struct in6_addr *dialled)
{
	veil_address(&hello->from, hello, listener);
	sign(hello, listener, HELLO, dialled, sizeof(*dialled));
}

bool kc_hello_check(const struct kc_greeting *hello, const struct kc_address *listener,
		    const struct in6_addr *dialled, struct kc_address *from)
{
	if (!check(hello, listener, HELLO, dialled, sizeof(*dialled)))
		return false;
	*from = hello->from;
	veil_address(from, hello, listener);
	return true;
}

void kc_welcome_sign(struct kc_greeting *welcome, const struct kc_greeting *hello,
		     const struct kc_address *listener)
{
	sign(welcome, listener, WELCOME, hello, sizeof(*hello));
}

bool kc_welcome_check(const struct kc_greeting *welcome, const struct kc_greeting *hello,
		      const struct kc_address *listener)
{
	return check(welcome, listener, WELCOME, hello, sizeof(*hello));
}
