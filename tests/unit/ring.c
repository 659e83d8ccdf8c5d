// SPDX-License-Identifier: MIT
/* The shared-memory ring, with both its ends in one thread. */
#include "transport/shm/ring.h"

#include "unit.h"

static struct kc_ring ring;
static struct kc_ring_tx tx;
static struct kc_ring_rx rx;
static char lanes[KC_LANE_WINDOW + 2 * KC_BODY_MAX];

/* What is under way, by packet number. */
static struct kc_packet packets[KC_RING_HALVES];
static uint64_t sent, received;

static void open_ring(uint32_t start)
{
	memset(&ring, 0, sizeof(ring));
	kc_ring_tx_init(&tx, &ring, start);
	kc_ring_rx_init(&rx, &ring, start);
	rx.base[KC_AREA_LANE] = tx.areas[KC_AREA_LANE].base = lanes;
	rx.size[KC_AREA_LANE] = tx.areas[KC_AREA_LANE].last = sizeof(lanes);
	sent = received = 0;
}

static char *pattern(uint64_t number)
{
	static char bytes[2 * KC_BODY_MAX];

	for (size_t i = bytes[0] ? sizeof(bytes) : 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(1 + unit_random(255));
	return bytes + number * 61 % KC_BODY_MAX;
}

/* Half of the long bodies do without a lane. */
static void *reserve(size_t len)
{
	struct kc_area *lane = &tx.areas[KC_AREA_LANE];

	if (len >= KC_LANE_MIN && len % 2 && kc_ring_has_slot(&tx))
		return kc_ring_reserve_in(&tx, KC_AREA_DATA, len);
	if (kc_round_up(len, KC_LINE) > lane->last - lane->offset)
		lane->offset = 0;
	return kc_ring_reserve(&tx, len);
}

static bool send_one(size_t len)
{
	void *body = reserve(len);

	if (!body) {
		kc_ring_refresh(&tx);
		body = reserve(len);
	}
	if (!body)
		return false;
	memcpy(body, pattern(sent), len);
	packets[sent % KC_RING_HALVES] = (struct kc_packet){ sent % 2 * sent, len, ~sent, NULL };
	kc_ring_publish(&tx, sent % 2 * sent, ~sent, len);
	sent++;
	return true;
}

/* In either form: with a control, or with a word. */
static bool send_brief(size_t len)
{
	struct kc_packet packet = { sent % 2 * sent, len, sent % 2 ? 0 : (uint32_t)~sent, NULL };

	if (tx.next == tx.limit)
		kc_ring_refresh(&tx);
	if (tx.next == tx.limit)
		return false;
	CU_ASSERT(kc_ring_is_brief(packet.control, packet.word, len));
	kc_ring_push_brief(&tx, packet.control, packet.word, pattern(sent), len);
	packets[sent++ % KC_RING_HALVES] = packet;
	return true;
}

static bool send_either(size_t len)
{
	return len <= KC_RING_BRIEF && unit_random(4) ? send_brief(len) : send_one(len);
}

static bool receive_one(void)
{
	const struct kc_packet *want = &packets[received % KC_RING_HALVES];
	struct kc_packet packet, tiny;
	uint64_t head;

	CU_ASSERT_EQUAL_FATAL(kc_ring_peek(&rx, &head), received < sent);
	if (received == sent)
		return false;
	CU_ASSERT_FATAL(kc_ring_read(&rx, head, &packet));
	if (packet.control == KC_RING_GAP) {
		if (kc_ring_advance(&rx, 0))
			kc_ring_return(&rx);
		CU_ASSERT_FATAL(kc_ring_peek(&rx, &head) && kc_ring_read(&rx, head, &packet));
	}
	CU_ASSERT(packet.control == want->control && packet.word == want->word);
	CU_ASSERT_EQUAL_FATAL(packet.len, want->len);
	CU_ASSERT_FATAL(!memcmp(packet.body, pattern(received), packet.len));
	if (kc_ring_peek_tiny(&ring, rx.next, &tiny)) {
		CU_ASSERT(!packet.control && tiny.word == packet.word && tiny.len == packet.len &&
			  tiny.body == packet.body);
	} else {
		CU_ASSERT(packet.control || !kc_ring_holds(rx.next, packet.len));
	}
	if (kc_ring_advance(&rx, packet.len))
		kc_ring_return(&rx);
	received++;
	return true;
}

static size_t random_len(unsigned kinds)
{
	static const size_t most[] = { KC_RING_INLINE, KC_LINE, 200, 2 * KC_LANE_MIN, KC_BODY_MAX };

	return unit_random(most[unit_random(kinds)] + 1);
}

static void run_traffic(uint32_t start)
{
	size_t refusals = 0;

	open_ring(start);
	for (size_t round = 0; round < unit_rounds(40); round++) {
		size_t count = unit_random(3 * KC_RING_SLOTS / 2);

		while (receive_one() && unit_random(200))
			;
		while (count && send_either(random_len(1 + round % 5)))
			count--;
		/* A sender is never refused by a receiver that has nothing left to read. */
		CU_ASSERT(!count || received < sent);
		refusals += count != 0;
	}
	while (receive_one())
		;
	CU_ASSERT(refusals > 0 && sent > (uint64_t)4 * KC_RING_SLOTS);
}

TEST(ring, loses_nothing_across_each_wrap)
{
	static const uint32_t wraps[] = { 1U << 16, 1U << 31, 0 };
	static const uint32_t below[] = { 0, 4, KC_RING_HALVES - 4, KC_RING_HALVES, 1000 };

	for (size_t i = 0; i < ARRAY_SIZE(wraps); i++)
		for (size_t k = 0; k < ARRAY_SIZE(below); k++)
			run_traffic(wraps[i] - below[k]);
}

/* A lap of wide packets, whose bodies hold the heads that their halves will have on the next. */
static void lay_lures(void)
{
	for (unsigned i = 0; i < KC_RING_HALVES / KC_LINE_HALVES; i++) {
		CU_ASSERT(send_one(KC_RING_WIDE) && receive_one());
		for (uint32_t half = tx.next - KC_LINE_HALVES + 1; half != tx.next; half++)
			kc_ring_slot(&ring, half)->head =
				KC_HEAD_BRIEF | (uint16_t)(half + KC_RING_HALVES);
	}
}

TEST(ring, an_old_body_is_not_taken_for_a_head)
{
	open_ring(KC_RING_START);
	lay_lures();
	while (tx.next - KC_RING_START < 2 * KC_RING_HALVES) {
		CU_ASSERT(send_either(unit_random(2) ? KC_RING_BRIEF : random_len(2)));
		CU_ASSERT(receive_one());
		CU_ASSERT_FATAL(kc_ring_empty(&rx));
	}
}

TEST(ring, refuses_a_body_out_of_bounds)
{
	static const struct kc_place places[] = {
		{ KC_AREA_DATA, KC_RING_DATA - KC_LINE, 0 },
		{ KC_AREA_DATA, UINT32_MAX, 0 },
		{ KC_AREA_LANE, sizeof(lanes) - KC_LINE, 0 },
		{ UINT32_MAX, sizeof(lanes), 0 },
	};
	struct kc_packet packet;
	struct kc_slot *slot;
	uint64_t head;

	open_ring(KC_RING_START);
	CU_ASSERT(send_one(KC_LINE + 1));
	CU_ASSERT(kc_ring_peek(&rx, &head) && kc_ring_read(&rx, head, &packet));
	CU_ASSERT_FALSE(kc_ring_read(&rx, head | (uint64_t)UINT16_MAX << 16, &packet));
	CU_ASSERT_FALSE(kc_ring_read(&rx, KC_HEAD_BRIEF | (KC_RING_BRIEF + 1) << 16, &packet));
	slot = kc_ring_slot(&ring, rx.next);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		slot->place = places[i];
		CU_ASSERT_FALSE(kc_ring_read(&rx, head, &packet));
	}
}

TEST(ring, space_that_was_never_used_is_not_taken_back)
{
	open_ring(KC_RING_START);
	while (send_one(8))
		;
	CU_ASSERT_EQUAL(sent, KC_RING_SLOTS);
	ring.slots_read = tx.next + KC_LINE_HALVES;
	CU_ASSERT_FALSE(send_one(8));
	ring.slots_read = KC_RING_START + KC_LINE_HALVES - 1;
	CU_ASSERT_FALSE(send_one(KC_RING_WIDE));
	ring.slots_read = tx.next;
	ring.bytes_read[KC_AREA_DATA] += KC_LINE;
	CU_ASSERT_FALSE(send_one(KC_LINE));
}

TEST(ring, a_sleeping_sender_is_woken_once)
{
	open_ring(KC_RING_START);
	CU_ASSERT_FALSE(kc_ring_return(&rx));
	ring.wants_room = 1;
	CU_ASSERT(kc_ring_return(&rx));
	CU_ASSERT_FALSE(kc_ring_return(&rx));
}
