// SPDX-License-Identifier: MIT
/* The ring's set-up and its exchange of space. The protocol is in ring.h. */
#include "transport/shm/ring.h"

_Static_assert(sizeof(struct kc_slot) == 32, "two slots share a line");
_Static_assert(sizeof(struct kc_ring) <= KC_RING_LEN, "a ring fits its segment");
_Static_assert(2 * KC_BODY_MAX + KC_DATA_BATCH <= KC_RING_DATA,
	       "the longest body fits a drained ring, after a wrap and unreturned space");

void kc_ring_tx_init(struct kc_ring_tx *tx, struct kc_ring *ring, uint32_t start)
{
	*tx = (struct kc_ring_tx){ .ring = ring, .next = start, .limit = start };
	tx->areas[KC_AREA_DATA] = (struct kc_area){ .base = ring->data, .last = KC_RING_DATA };
	for (unsigned i = 0; i < KC_AREAS; i++)
		tx->areas[i].written = tx->areas[i].limit = ring->bytes_read[i] = start;
	ring->slots_read = start;
	ring->attention = KC_RING_FENCED;
	/* A zeroed slot reads as the packet whose number ends in 16 zero bits. */
	if ((uint16_t)-start < KC_RING_HALVES)
		ring->slots[0].head = KC_RING_HALVES;
}

void kc_ring_rx_init(struct kc_ring_rx *rx, struct kc_ring *ring, uint32_t start)
{
	*rx = (struct kc_ring_rx){ .ring = ring, .next = start, .due = start + KC_RING_BATCH };
	for (unsigned i = 0; i < KC_AREAS; i++)
		rx->read[i] = rx->returned[i] = start;
	rx->base[KC_AREA_DATA] = ring->data;
	rx->size[KC_AREA_DATA] = KC_RING_DATA;
}

/* How far the sender may write. A count that makes no sense leaves no room. */
static uint32_t limit(uint32_t window, uint32_t written, uint32_t read)
{
	return written - read <= window ? read + window : written;
}

void kc_ring_refresh(struct kc_ring_tx *tx)
{
	struct kc_area *data = &tx->areas[KC_AREA_DATA], *lane = &tx->areas[KC_AREA_LANE];
	struct kc_ring *ring = tx->ring;
	uint64_t start = kc_distance_clock();
	/* These loads pair with kc_ring_return(): the receiver is done with what it has returned. */
	uint32_t lines_read = kc_load_acquire(&ring->slots_read) & -KC_LINE_HALVES;
	uint32_t slots = limit(KC_RING_HALVES, tx->next, lines_read);

	if (slots != tx->limit)
		kc_distance_record(&tx->distance, kc_distance_clock() - start);
	tx->limit = slots;
	data->limit = limit(KC_RING_DATA, data->written,
			    kc_load_acquire(&ring->bytes_read[KC_AREA_DATA]));
	lane->limit = limit(KC_LANE_WINDOW, lane->written,
			    kc_load_acquire(&ring->bytes_read[KC_AREA_LANE]));
}

bool kc_ring_return(struct kc_ring_rx *rx)
{
	struct kc_ring *ring = rx->ring;

	for (unsigned i = 0; i < KC_AREAS; i++) {
		kc_store_release(&ring->bytes_read[i], rx->read[i]);
		rx->returned[i] = rx->read[i];
	}
	kc_store_release(&ring->slots_read, rx->next);
	rx->due = rx->next + KC_RING_BATCH;
	/* Pairs with kc_shm_arm(): it sees this space, or this sees its wish. */
	kc_fence();
	return kc_load(&ring->wants_room) && kc_exchange(&ring->wants_room, 0);
}
