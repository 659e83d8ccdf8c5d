// SPDX-License-Identifier: MIT
/*
 * Lanes: the buffers in an endpoint's home through which all its longer bodies travel.
 *
 * They are used in rotation, even for a single peer. By the time one comes round again its
 * lines have left the reader's private cache, and writing them is three times faster than
 * taking them out of it. With no lane free, bodies go through the ring's own data area, so
 * stalled receivers stop nobody.
 */
#include <sys/mman.h>

#include "host/segment.h"
#include "transport/shm/private.h"

#define TRIES 10 /* more than one stalled receiver holds */

static bool has_read(uint32_t count, uint32_t end)
{
	return (int32_t)(count - end) >= 0;
}

static bool is_free(const struct kc_lane *lane)
{
	const struct kc_area *area = lane->conn ? &lane->conn->tx.areas[KC_AREA_LANE] : NULL;
	uint32_t end = area && lane->conn->lane == lane ? area->written : lane->end;

	/* What the sender knows already saves it a look at the receiver's line. */
	return !lane->ring || (area && has_read(area->limit - KC_LANE_WINDOW, end)) ||
	       has_read(kc_load_acquire(&lane->ring->bytes_read[KC_AREA_LANE]), end);
}

static void stop_filling(struct kc_shm_conn *conn)
{
	struct kc_area *area = &conn->tx.areas[KC_AREA_LANE];

	if (conn->lane)
		conn->lane->end = area->written;
	conn->lane = NULL;
	area->last = area->offset;
}

static void take_back(struct kc_shm *shm, struct kc_lane *lane)
{
	struct kc_ring *orphan = lane->conn ? NULL : lane->ring;

	if (lane->conn && lane->conn->lane == lane)
		stop_filling(lane->conn);
	*lane = (struct kc_lane){ 0 };
	for (unsigned i = 0; i < KC_LANES && orphan; i++)
		if (shm->lanes[i].ring == orphan)
			return;
	kc_segment_unmap(orphan, KC_RING_LEN);
}

bool kc_shm_next_lane(struct kc_shm_conn *conn)
{
	struct kc_area *area = &conn->tx.areas[KC_AREA_LANE];
	struct kc_shm *shm = kc_shm_of(conn);

	stop_filling(conn);
	for (unsigned tries = 0; tries < TRIES; tries++) {
		unsigned index = shm->next_lane;
		struct kc_lane *lane = &shm->lanes[index];

		shm->next_lane = (index + 1) % KC_LANES;
		if (!is_free(lane))
			continue;
		/* One call in place of a fault for each page. If it fails, the faults do it. */
		if (!(shm->lanes_touched >> index & 1))
			madvise(shm->home->lanes + index * KC_LANE_LEN, KC_LANE_LEN,
				MADV_POPULATE_WRITE);
		shm->lanes_touched |= 1ULL << index;
		take_back(shm, lane);
		*lane = (struct kc_lane){ .ring = conn->tx.ring, .conn = conn };
		conn->lane = lane;
		area->base = shm->home->lanes;
		area->offset = index * KC_LANE_LEN;
		area->last = area->offset + KC_LANE_LEN;
		return true;
	}
	return false;
}

bool kc_shm_leave_lanes(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);
	bool kept = false;

	stop_filling(conn);
	for (struct kc_lane *lane = shm->lanes; lane < shm->lanes + KC_LANES; lane++) {
		if (lane->conn != conn)
			continue;
		if (conn->hung_up || is_free(lane))
			take_back(shm, lane);
		lane->conn = NULL;
		kept |= lane->ring != NULL;
	}
	return kept;
}

void kc_shm_free_lanes(struct kc_shm *shm)
{
	for (unsigned i = 0; i < KC_LANES; i++)
		take_back(shm, &shm->lanes[i]);
}
