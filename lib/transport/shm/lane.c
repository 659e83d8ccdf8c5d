// SPDX-License-Identifier: MIT
/*
 * Lanes: the few large buffers through which an endpoint pipelines its long transfers.
 * A peer holds at most one, and loses it once it has read it all and another needs it.
 * With none free, pieces go through the ring, so stalled receivers stop nobody.
 */
#include "host/segment.h"
#include "transport/shm/private.h"

static bool all_read(const struct kc_ring *ring, uint32_t written)
{
	return kc_load_acquire(&ring->bytes_read[KC_AREA_LANE]) == written;
}

static void take_back(struct kc_lane *lane)
{
	if (lane->conn) {
		struct kc_area *area = &lane->conn->tx.areas[KC_AREA_LANE];

		*area = (struct kc_area){ .written = area->written };
	}
	kc_segment_unmap(lane->orphan, KC_RING_LEN);
	*lane = (struct kc_lane){ 0 };
}

static struct kc_lane *find_free(struct kc_shm *shm)
{
	struct kc_lane *drained = NULL;

	for (struct kc_lane *lane = shm->lanes; lane < shm->lanes + KC_LANES; lane++) {
		struct kc_ring_tx *tx = lane->conn ? &lane->conn->tx : NULL;

		if (!tx && !lane->orphan)
			return lane;
		if (tx ? all_read(tx->ring, tx->areas[KC_AREA_LANE].written) :
			 all_read(lane->orphan, lane->written))
			drained = lane;
	}
	return drained;
}

void kc_shm_borrow_lane(struct kc_shm_conn *conn)
{
	struct kc_area *area = &conn->tx.areas[KC_AREA_LANE];
	struct kc_shm *shm = kc_shm_of(conn);
	struct kc_lane *lane = find_free(shm);

	if (!lane)
		return;
	take_back(lane);
	lane->conn = conn;
	area->base = shm->home->lanes;
	area->offset = area->first = (lane - shm->lanes) * KC_LANE_LEN;
	area->last = area->first + KC_LANE_LEN;
	area->room = KC_LANE_LEN;
}

bool kc_shm_leave_lane(struct kc_shm_conn *conn)
{
	struct kc_area area = conn->tx.areas[KC_AREA_LANE];
	struct kc_lane *lane = &kc_shm_of(conn)->lanes[area.first / KC_LANE_LEN];

	if (!area.base)
		return false;
	take_back(lane);
	if (conn->gone || all_read(conn->tx.ring, area.written))
		return false;
	*lane = (struct kc_lane){ .orphan = conn->tx.ring, .written = area.written };
	return true;
}

void kc_shm_free_lanes(struct kc_shm *shm)
{
	for (unsigned i = 0; i < KC_LANES; i++)
		take_back(&shm->lanes[i]);
}
