// SPDX-License-Identifier: MIT
/* Envelopes, packed and unpacked. */
#include "core/wire.h"

#include "unit.h"

#define PAYLOAD_LEN 5

static uint64_t body[128];
static char bytes[1000];

static struct kc_envelope make_envelope(uint32_t parts)
{
	struct kc_offer large = { .len = sizeof(bytes), .address = (uintptr_t)bytes, .offset = 9 };

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)unit_random(256);
	return (struct kc_envelope){
		.control = KC_AM | parts | 7 << KC_TOP_SHIFT,
		.word = unit_random(SIZE_MAX),
		.data = parts & KC_HAS_DATA ? unit_random(SIZE_MAX) : 0,
		.id = parts & KC_HAS_ID ? unit_random(SIZE_MAX) : 0,
		.offer = parts & KC_LARGE ? large : (struct kc_offer){ .len = PAYLOAD_LEN },
		.header = bytes,
		.header_len = parts & KC_HAS_HEADER ? 1 + unit_random(KCOMM_AM_HEADER_LEN) : 0,
	};
}

static struct kc_packet pack(const struct kc_envelope *envelope)
{
	size_t len = kc_envelope_len(envelope) + (envelope->control & KC_LARGE ? 0 : PAYLOAD_LEN);

	kc_envelope_write(envelope, body);
	return (struct kc_packet){ envelope->control, len, envelope->word, body };
}

static void check_round_trip(uint32_t parts)
{
	struct kc_envelope sent = make_envelope(parts), got;
	struct kc_packet packet = pack(&sent);
	size_t front = kc_envelope_len(&sent);

	CU_ASSERT_EQUAL_FATAL(kc_envelope_read(&got, &packet), 0);
	CU_ASSERT(got.control == sent.control && got.word == sent.word);
	CU_ASSERT(got.data == sent.data && got.id == sent.id && !got.lease);
	CU_ASSERT(!memcmp(&got.offer, &sent.offer, sizeof(got.offer)));
	CU_ASSERT_EQUAL_FATAL(got.header_len, sent.header_len);
	CU_ASSERT(!got.header_len || !memcmp(got.header, bytes, got.header_len));
	CU_ASSERT_PTR_EQUAL(got.payload, parts & KC_LARGE ? NULL : (char *)body + front);
	CU_ASSERT_EQUAL(((uintptr_t)got.header | (uintptr_t)got.payload) % 8, 0);
	for (packet.len = 0; packet.len < front; packet.len++)
		CU_ASSERT_EQUAL(kc_envelope_read(&got, &packet), -EPROTO);
}

TEST(wire, every_mix_of_parts_comes_back_and_none_cut_short)
{
	const uint32_t all = KC_HAS_DATA | KC_HAS_ID | KC_LARGE | KC_HAS_HEADER;

	for (size_t round = 0; round < unit_rounds(20); round++)
		for (uint32_t parts = 0; parts <= all; parts++)
			if (!(parts & ~all))
				check_round_trip(parts);
}

TEST(wire, a_header_that_is_too_long_is_refused)
{
	struct kc_packet packet = { KC_AM | KC_HAS_HEADER, sizeof(body), 0, body };
	struct kc_envelope got;

	body[0] = KCOMM_AM_HEADER_LEN;
	CU_ASSERT_EQUAL(kc_envelope_read(&got, &packet), 0);
	body[0] = KCOMM_AM_HEADER_LEN + 1;
	CU_ASSERT_EQUAL(kc_envelope_read(&got, &packet), -EPROTO);
	body[0] = UINT64_MAX;
	CU_ASSERT_EQUAL(kc_envelope_read(&got, &packet), -EPROTO);
}

TEST(wire, a_lease_brings_its_edges)
{
	struct kc_envelope sent = make_envelope(KC_HAS_ID | KC_LARGE | KC_LEASED), got;
	struct kc_lease lease = { .offset = 77, .head = 13, .tail = 30 };
	struct kc_packet packet;
	const char *edges;

	sent.lease = &lease;
	sent.lease_len = sizeof(lease) + lease.head + lease.tail;
	packet = pack(&sent);
	CU_ASSERT_EQUAL_FATAL(kc_envelope_read(&got, &packet), 0);
	CU_ASSERT_EQUAL_FATAL(got.lease_len, sent.lease_len);
	CU_ASSERT_EQUAL(got.lease->offset, lease.offset);
	edges = (const char *)(got.lease + 1);
	CU_ASSERT(!memcmp(edges, bytes, lease.head));
	CU_ASSERT(!memcmp(edges + lease.head, bytes + sizeof(bytes) - lease.tail, lease.tail));
}
