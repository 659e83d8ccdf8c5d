// SPDX-License-Identifier: MIT
/* Packs and unpacks envelopes. */
#include "core/wire.h"

#include <kcomm.h>

#include "mem/copy.h"

#define WORD sizeof(uint64_t)

size_t kc_envelope_len(const struct kc_envelope *envelope)
{
	uint32_t control = envelope->control;

	return (control & KC_HAS_DATA ? WORD : 0) + (control & KC_HAS_ID ? WORD : 0) +
	       (control & KC_LARGE ? sizeof(struct kc_offer) : 0) +
	       (control & KC_HAS_HEADER ? WORD + kc_round_up(envelope->header_len, WORD) : 0) +
	       (control & KC_SHARES ? sizeof(struct kc_share) : 0) +
	       (control & KC_LEASED ? envelope->lease_len : 0);
}

static void write_lease(const struct kc_envelope *envelope, void *at)
{
	const struct kc_lease *lease = envelope->lease;
	const char *bytes = (const char *)envelope->offer.address;

	at = mempcpy(at, lease, sizeof(*lease));
	at = mempcpy(at, bytes, lease->head);
	memcpy(at, bytes + envelope->offer.len - lease->tail, lease->tail);
}

void kc_envelope_write(const struct kc_envelope *envelope, void *body)
{
	uint32_t control = envelope->control;
	uint64_t *at = body;

	if (control & KC_HAS_DATA)
		*at++ = envelope->data;
	if (control & KC_HAS_ID)
		*at++ = envelope->id;
	if (control & KC_LARGE)
		at = mempcpy(at, &envelope->offer, sizeof(envelope->offer));
	if (control & KC_HAS_HEADER) {
		*at++ = envelope->header_len;
		kc_copy(at, envelope->header, envelope->header_len);
		at += kc_round_up(envelope->header_len, WORD) / WORD;
	}
	if (control & KC_LEASED)
		write_lease(envelope, at);
	else if (control & KC_SHARES)
		memcpy(at, envelope->share, sizeof(*envelope->share));
}

static bool skip(struct kc_packet *packet, size_t len)
{
	if (len > packet->len)
		return false;
	packet->body = (const char *)packet->body + len;
	packet->len -= len;
	return true;
}

bool kc_packet_take(struct kc_packet *packet, void *to, size_t len)
{
	const void *from = packet->body;

	if (!skip(packet, len))
		return false;
	memcpy(to, from, len);
	return true;
}

static bool read_header(struct kc_envelope *envelope, struct kc_packet *rest)
{
	uint64_t len;

	if (!kc_packet_take(rest, &len, WORD) || len > KCOMM_AM_HEADER_LEN)
		return false;
	envelope->header = rest->body;
	envelope->header_len = len;
	return skip(rest, kc_round_up(len, WORD));
}

int kc_envelope_read(struct kc_envelope *envelope, const struct kc_packet *packet)
{
	uint32_t control = packet->control;
	struct kc_packet rest = *packet;

	*envelope = (struct kc_envelope){ .control = control, .word = packet->word };
	if ((control & KC_HAS_DATA && !kc_packet_take(&rest, &envelope->data, WORD)) ||
	    (control & KC_HAS_ID && !kc_packet_take(&rest, &envelope->id, WORD)) ||
	    (control & KC_LARGE &&
	     !kc_packet_take(&rest, &envelope->offer, sizeof(envelope->offer))) ||
	    (control & KC_HAS_HEADER && !read_header(envelope, &rest)))
		return -EPROTO;
	if (!(control & KC_LARGE)) {
		envelope->payload = rest.body;
		envelope->offer.len = rest.len;
	} else if (control & KC_LEASED) {
		envelope->lease = rest.body;
		envelope->lease_len = rest.len;
	} else if (control & KC_SHARES && rest.len == sizeof(*envelope->share)) {
		envelope->share = rest.body;
	}
	return 0;
}
