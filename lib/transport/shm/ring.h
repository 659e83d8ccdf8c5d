/* SPDX-License-Identifier: MIT */
/*
 * The ring that carries one sender's packets to one receiver.
 *
 * A packet is a 32-byte slot. A body of up to 16 bytes lies in the slot, and from the first slot
 * of a cache line, one of up to 48 runs on through the second. Any other lies in the ring's data
 * area, or in a lane that the sender has lent from its home segment.
 *
 * The rate of small messages is set by cache lines, so a brief packet takes half a slot:
 * up to 8 bytes, with no control and a 32-bit word, or with no word. Positions count halves.
 * A whole packet that follows a first half publishes itself, and then a gap in the second.
 * Every other packet clears the next head in its line, so that an old body is never taken for one.
 *
 * Publishing. The sender writes the body, then the slot's head with release order. The
 * head holds the packet's number, so the receiver polls the slot itself, with acquire
 * order, and no index is shared.
 *
 * Returning space. In batches, the receiver stores how far it has read, with release
 * order; the sender loads that, with acquire order, only when it has run out, and takes whole lines.
 *
 * Waking. After publishing, the sender loads `attention`:
 *
 *   POLLED    nothing more to do. The load may pass the publishing store, so a receiver
 *             that ends this state runs membarrier() before it looks at the ring again.
 *   FENCED    fence, and load again. Rings start here, and return here after each sleep,
 *             so that only a long run of packets makes a sleeper pay for membarrier().
 *   IGNORED   the receiver has stopped polling: change it to FENCED and ring the doorbell.
 *
 * Each side keeps its own positions, and checks whatever it reads of the other's.
 */
#ifndef KC_TRANSPORT_SHM_RING_H
#define KC_TRANSPORT_SHM_RING_H

#include "mem/distance.h"
#include "transport/transport.h"

#define KC_RING_LEN (64 * KC_KIB)
#define KC_RING_SLOTS 256
#define KC_RING_HALVES (2 * KC_RING_SLOTS)
#define KC_RING_INLINE 16
#define KC_RING_WIDE 48
#define KC_RING_BRIEF 8
#define KC_RING_GAP UINT32_MAX /* the control of a packet that is to be skipped */
#define KC_RING_DATA (51 * KC_KIB) /* the page left untouched pays for a peer's private state */
#define KC_LANE_MIN 640 /* bodies from here up go in lanes, while there are any */
#define KC_LANE_WINDOW (512 * KC_KIB) /* the most that one receiver may leave unread in them */

/* How much is prefetched. */
#define KC_LINE_HALVES 4
#define KC_SENDER_AHEAD 12 /* lines */
#define KC_RECEIVER_AHEAD 4
#define KC_BODY_AHEAD 4096
#define KC_EXPECTED_NEAR KC_LINE /* the longest body that a receiver polls for */
#define KC_EXPECTED_FAR 384

/* How much is returned at a time. */
#define KC_RING_BATCH 128 /* halves */
#define KC_DATA_BATCH (12 * KC_KIB)
#define KC_LANE_BATCH (64 * KC_KIB)

/* Counters start just below their wrap, so that every job crosses it. */
#define KC_RING_START ((uint32_t)-2048)

enum { KC_RING_POLLED, KC_RING_FENCED, KC_RING_IGNORED };
enum { KC_AREA_DATA, KC_AREA_LANE, KC_AREAS };

/* Where a long body is. */
struct kc_place {
	uint32_t area;
	uint32_t offset; /* in the data area, or in the sender's lanes */
	uint32_t end; /* the area's running count of bytes, after this body */
};

/* In a head, above a brief packet's length. */
#define KC_HEAD_BRIEF ((uint64_t)1 << 31) /* the top is its word, and the body lies in `word` */
#define KC_HEAD_CONTROL ((uint64_t)1 << 30) /* the top is its control instead */

struct kc_slot {
	uint64_t head; /* from the low end: 16 bits of number, 16 of length, 32 of control */
	uint64_t word;
	union {
		uint8_t body[KC_RING_INLINE];
		struct kc_place place;
	};
};

struct kc_ring {
	kc_apart uint32_t attention;
	uint32_t bell; /* the receiver's number for this ring on its doorbell */
	uint32_t can_barrier; /* the receiver has membarrier(), so POLLED is allowed */

	kc_apart uint32_t slots_read;
	uint32_t bytes_read[KC_AREAS];
	uint32_t wants_room; /* the sender is going to sleep until those change */

	/* The receiver's direct access to the sender's memory: see direct.h. */
	kc_apart uint32_t closed;
	uint32_t epoch;
	kc_apart uint64_t access;

	kc_apart struct kc_slot slots[KC_RING_SLOTS];
	kc_apart char data[KC_RING_DATA];
};

/* Where the sender writes its next bodies: the circular data area, or its current lane. */
struct kc_area {
	char *base;
	uint32_t offset; /* bodies may go in [offset, last) from base */
	uint32_t last;
	uint32_t written;
	uint32_t limit; /* for written */
};

/* Zeroed, it has no room. */
struct kc_ring_tx {
	struct kc_ring *ring;
	uint32_t next;
	uint32_t limit;
	struct kc_place reserved;
	struct kc_area areas[KC_AREAS];
	struct kc_distance distance;
	enum kc_stores stores; /* for long bodies */
};

struct kc_ring_rx {
	struct kc_ring *ring;
	uint32_t next;
	uint32_t due; /* space is returned when next gets here */
	uint32_t read[KC_AREAS];
	uint32_t returned[KC_AREAS];
	const char *base[KC_AREAS];
	uint32_t size[KC_AREAS];
	const char *expected; /* where the next body will be, if it is like the last */
	uint32_t expected_len;
};

/* The sender sets up a zeroed ring; the receiver joins with the same start, that of a line. */
void kc_ring_tx_init(struct kc_ring_tx *tx, struct kc_ring *ring, uint32_t start);
void kc_ring_rx_init(struct kc_ring_rx *rx, struct kc_ring *ring, uint32_t start);
/* Takes in the space that the receiver has returned. */
void kc_ring_refresh(struct kc_ring_tx *tx);
/* Returns all space read so far. True if the sender must be woken for it. */
bool kc_ring_return(struct kc_ring_rx *rx);

kc_inline struct kc_slot *kc_ring_slot(struct kc_ring *ring, uint32_t number)
{
	return (void *)((char *)ring->slots +
			number % KC_RING_HALVES * (sizeof(struct kc_slot) / 2));
}

/* Where the next whole packet goes. */
kc_inline uint32_t kc_ring_whole(const struct kc_ring_tx *tx)
{
	return (tx->next + 1) & ~1U;
}

/* Whether a whole packet at this position holds its own body. */
kc_inline bool kc_ring_holds(uint32_t number, size_t len)
{
	return len <= KC_RING_INLINE || (len <= KC_RING_WIDE && !(number % KC_LINE_HALVES));
}

/* The halves that such a packet takes. */
kc_inline unsigned kc_ring_span(size_t len)
{
	return len <= KC_RING_INLINE ? 2 : KC_LINE_HALVES;
}

kc_inline void *kc_ring_body(struct kc_slot *slot)
{
	return (char *)slot + offsetof(struct kc_slot, body);
}

/* The limit is at the end of a line, so a first slot comes with the second. */
kc_inline bool kc_ring_has_slot(const struct kc_ring_tx *tx)
{
	return tx->limit - tx->next > 1;
}

/* Needs a free slot. */
kc_inline void *kc_ring_reserve_in(struct kc_ring_tx *tx, unsigned which, size_t len)
{
	struct kc_area *area = &tx->areas[which];
	uint32_t size = kc_round_up(len, KC_LINE);
	uint32_t offset = area->offset;
	uint32_t taken = size;

	if (unlikely(size > area->last - offset)) {
		if (which == KC_AREA_LANE)
			return NULL;
		taken += area->last - offset;
		offset = 0;
	}
	if (unlikely(taken > area->limit - area->written))
		return NULL;
	tx->reserved = (struct kc_place){ which, offset, area->written + taken };
	return area->base + offset;
}

/* Room for a body in its packet, or NULL. */
kc_inline void *kc_ring_reserve_held(struct kc_ring_tx *tx, size_t len)
{
	if (unlikely(!kc_ring_has_slot(tx)) || !kc_ring_holds(kc_ring_whole(tx), len))
		return NULL;
	return kc_ring_body(kc_ring_slot(tx->ring, kc_ring_whole(tx)));
}

/* Room for a body, or NULL until the transport finds more. Nothing is taken until a publish. */
kc_inline void *kc_ring_reserve(struct kc_ring_tx *tx, size_t len)
{
	void *held = kc_ring_reserve_held(tx, len);

	if (held || unlikely(!kc_ring_has_slot(tx)))
		return held;
	return kc_ring_reserve_in(tx, len < KC_LANE_MIN ? KC_AREA_DATA : KC_AREA_LANE, len);
}

/*
 * Left alone, each side of a burst waits for one line after another, since a line's worth of
 * packets fills the processor's window. So both ask for several lines at once, and ask again
 * for those that the other's hardware prefetcher has taken back.
 */
kc_inline void kc_ring_fetch_to_write(struct kc_ring *ring, uint32_t number)
{
	if (likely(number % (2 * KC_LINE_HALVES)))
		return;
	for (unsigned line = 1; line <= KC_SENDER_AHEAD; line++)
		kc_prefetch_to_write(kc_ring_slot(ring, number + line * KC_LINE_HALVES));
}

/* taken counts the packets of this run. A single one says nothing of a burst. */
kc_inline void kc_ring_fetch_to_read(struct kc_ring *ring, uint32_t number, size_t taken)
{
	if (likely(taken % 8 != 2))
		return;
	for (unsigned line = 1; line <= KC_RECEIVER_AHEAD; line++)
		__builtin_prefetch(kc_ring_slot(ring, number + line * KC_LINE_HALVES));
}

kc_inline enum kc_stores kc_ring_stores(const struct kc_ring_tx *tx, size_t len)
{
	return len >= KC_STREAMED_MIN ? tx->stores : KC_CACHED;
}

/* Copies a whole message into the room that was reserved for it. */
kc_inline void kc_ring_fill(const struct kc_ring_tx *tx, void *body, const void *from, size_t len)
{
	if (kc_ring_stores(tx, len) == KC_STREAMING)
		kc_copy_streaming(body, from, len);
	else
		kc_copy_with(body, from, len, KC_BACKWARDS_NEAR);
}

kc_inline bool kc_ring_is_unwatched(struct kc_ring *ring)
{
	/* The compiler's half of the pair with membarrier() in stop_polling(). */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return kc_load(&ring->attention) != KC_RING_POLLED;
}

/* True if the receiver may not be polling. */
kc_inline bool kc_ring_publish(struct kc_ring_tx *tx, uint32_t control, uint64_t word, size_t len)
{
	struct kc_ring *ring = tx->ring;
	uint32_t gap = tx->next, number = kc_ring_whole(tx);
	struct kc_slot *slot = kc_ring_slot(ring, number);
	struct kc_area *area = &tx->areas[tx->reserved.area];
	bool holds = kc_ring_holds(number, len);

	tx->next = number + (holds ? kc_ring_span(len) : 2);
	if (tx->next % KC_LINE_HALVES)
		kc_store(&slot[1].head, 0);
	if (!holds) {
		area->written = tx->reserved.end;
		area->offset = tx->reserved.offset + kc_round_up(len, KC_LINE);
		slot->place = tx->reserved;
	}
	slot->word = word;
	/* Both pair with kc_ring_peek(). */
	kc_store_release(&slot->head, (uint64_t)control << 32 | len << 16 | (uint16_t)number);
	if (gap != number)
		kc_store_release(&kc_ring_slot(ring, gap)->head,
				 (uint64_t)KC_RING_GAP << 32 | KC_HEAD_BRIEF | KC_HEAD_CONTROL |
					 (uint16_t)gap);
	if (holds)
		kc_ring_fetch_to_write(ring, number);
	/* The next body's lines were the receiver's last. Fetch them while it is busy. */
	if (len >= KC_LANE_MIN && kc_ring_stores(tx, len) == KC_CACHED)
		for (size_t at = 0; at < kc_min(len, KC_BODY_AHEAD); at += KC_LINE)
			kc_prefetch_to_write(area->base + area->offset + at);
	return kc_ring_is_unwatched(ring);
}

kc_inline bool kc_ring_is_brief(uint32_t control, uint64_t word, size_t len)
{
	return len <= KC_RING_BRIEF && (control ? !word : word <= UINT32_MAX);
}

/* Writes and publishes a brief packet. It needs next to differ from limit. */
kc_inline bool kc_ring_push_brief(struct kc_ring_tx *tx, uint32_t control, uint64_t word,
				  const void *body, size_t len)
{
	struct kc_ring *ring = tx->ring;
	uint32_t number = tx->next++;
	struct kc_slot *half = kc_ring_slot(ring, number);
	uint64_t top = control ? (uint64_t)control << 32 | KC_HEAD_CONTROL : word << 32;

	/* No position inside a line matches a zero. The last of a line clears its own head. */
	kc_store(&kc_ring_slot(ring, number + !!(tx->next % KC_LINE_HALVES))->head, 0);
	kc_copy_tiny(&half->word, body, len);
	/* Pairs with kc_ring_peek(). */
	kc_store_release(&half->head, top | KC_HEAD_BRIEF | len << 16 | (uint16_t)number);
	kc_ring_fetch_to_write(ring, number);
	return kc_ring_is_unwatched(ring);
}

kc_inline bool kc_ring_peek(const struct kc_ring_rx *rx, uint64_t *head)
{
	/* Pairs with kc_ring_publish(). */
	*head = kc_load_acquire(&kc_ring_slot(rx->ring, rx->next)->head);
	return (uint16_t)*head == (uint16_t)rx->next;
}

kc_inline bool kc_ring_empty(const struct kc_ring_rx *rx)
{
	uint64_t head;

	return !kc_ring_peek(rx, &head);
}

/*
 * While it waits, a receiver polls the next body's lines too, so that they travel beside the head
 * and not after it. A near one would take longer bodies away from their writer line by line.
 */
kc_inline void kc_ring_expect(const struct kc_ring_rx *rx, bool far)
{
	if (rx->expected_len <= (far ? KC_EXPECTED_FAR : KC_EXPECTED_NEAR))
		for (size_t at = 0; at < rx->expected_len; at += KC_LINE)
			__builtin_prefetch(rx->expected + at);
}

/*
 * The packet at `number`, if it has come, has no control, and holds its own body.
 * Returns the halves that it takes, or else 0.
 */
kc_inline unsigned kc_ring_peek_tiny(struct kc_ring *ring, uint32_t number,
				     struct kc_packet *packet)
{
	struct kc_slot *slot = kc_ring_slot(ring, number);
	/* Pairs with kc_ring_publish(). */
	uint64_t rest = kc_load_acquire(&slot->head) ^ (uint16_t)number;
	uint32_t low = rest ^ KC_HEAD_BRIEF;
	/* Each is huge, unless all else was as expected. */
	uint32_t brief_len = low >> 16 | low << 16;
	uint64_t len = rest >> 16 | rest << 48;

	if (likely(brief_len <= KC_RING_BRIEF)) {
		*packet = (struct kc_packet){ 0, brief_len, rest >> 32, &slot->word };
		return 1;
	}
	if (!kc_ring_holds(number, len))
		return 0;
	*packet = (struct kc_packet){ 0, len, slot->word, kc_ring_body(slot) };
	return kc_ring_span(len);
}

/* The packet whose head was peeked. False if its body is out of bounds. */
kc_inline bool kc_ring_read(const struct kc_ring_rx *rx, uint64_t head, struct kc_packet *packet)
{
	struct kc_slot *slot = kc_ring_slot(rx->ring, rx->next);
	uint32_t area, offset;

	if (head & KC_HEAD_BRIEF) {
		packet->control = head & KC_HEAD_CONTROL ? head >> 32 : 0;
		packet->len = (uint8_t)(head >> 16);
		packet->word = head & KC_HEAD_CONTROL ? 0 : head >> 32;
		packet->body = &slot->word;
		return packet->len <= KC_RING_BRIEF;
	}
	packet->control = head >> 32;
	packet->len = (uint16_t)(head >> 16);
	packet->word = slot->word;
	packet->body = kc_ring_body(slot);
	if (kc_ring_holds(rx->next, packet->len))
		return true;

	area = kc_load(&slot->place.area) % KC_AREAS;
	offset = kc_load(&slot->place.offset) & -KC_LINE;
	if (unlikely((uint64_t)offset + packet->len > rx->size[area]))
		return false;
	packet->body = rx->base[area] + offset;
	return true;
}

kc_inline bool kc_ring_is_due(const struct kc_ring_rx *rx, uint32_t next)
{
	return (int32_t)(next - rx->due) >= 0;
}

/* Done with the packet that was read. True if it is time for kc_ring_return(). */
kc_inline bool kc_ring_advance(struct kc_ring_rx *rx, size_t len)
{
	const struct kc_slot *slot = kc_ring_slot(rx->ring, rx->next);
	const struct kc_place *place = &slot->place;
	uint32_t area;

	if (kc_ring_holds(rx->next, len)) {
		rx->next += kc_load(&slot->head) & KC_HEAD_BRIEF ? 1 : kc_ring_span(len);
		return kc_ring_is_due(rx, rx->next);
	}
	rx->next += 2;
	area = kc_load(&place->area) % KC_AREAS;
	rx->read[area] = place->end;
	rx->expected = rx->base[area] + place->offset + kc_round_up(len, KC_LINE);
	rx->expected_len = len;
	if (rx->read[area] - rx->returned[area] >=
	    (area == KC_AREA_LANE ? KC_LANE_BATCH : KC_DATA_BATCH))
		return true;
	return kc_ring_is_due(rx, rx->next);
}

#endif
