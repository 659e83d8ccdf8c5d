// SPDX-License-Identifier: MIT
/* Connects endpoints within one thread, and drives them in turn. */
#include "scale.h"

#define TRIP_TAG ((uint64_t)1 << 62)

struct kcomm_ep *open_endpoint(void)
{
	/* The deepest queue of messages is past the default cap. */
	struct kcomm_attr attr = { .size = sizeof(attr), .unexpected_max = 1024 * KC_MIB };
	struct kcomm_ep *ep;

	check(kcomm_open(&attr, &ep));
	return ep;
}

static int introduce(struct kcomm_ep *ep, struct kcomm_ep *other)
{
	uint8_t address[KCOMM_ADDRESS_LEN];

	check(kcomm_address(other, address));
	return check(kcomm_peer_add(ep, address));
}

struct pair pair_open(struct kcomm_ep *here)
{
	struct pair pair = { .here = here, .there = open_endpoint() };

	pair.to_there = introduce(here, pair.there);
	pair.to_here = introduce(pair.there, here);
	pair_round_trip(&pair);
	return pair;
}

/* Arming makes an endpoint look at its sockets now, where progress would wait for a tick. */
static void drive(struct kcomm_ep *ep, unsigned turn)
{
	if (!check(kcomm_progress(ep)) && turn % 64 == 0)
		kcomm_arm(ep);
}

void pair_finish(const struct pair *pair, const struct kcomm_req *req, int error)
{
	for (unsigned turn = 1; !kcomm_done(req); turn++) {
		drive(pair->there, turn);
		drive(pair->here, turn);
	}
	if (req->status.error != error)
		errx(EXIT_FAILURE, "an operation ended with %d, not %d", req->status.error, error);
}

void pair_round_trip(const struct pair *pair)
{
	struct kcomm_req req;

	check(kcomm_irecv(pair->there, pair->to_here, TRIP_TAG, NULL, 0, &req));
	check(kcomm_inject(pair->here, pair->to_there, TRIP_TAG, NULL, 0));
	pair_finish(pair, &req, 0);
	check(kcomm_irecv(pair->here, pair->to_there, TRIP_TAG, NULL, 0, &req));
	check(kcomm_inject(pair->there, pair->to_here, TRIP_TAG, NULL, 0));
	pair_finish(pair, &req, 0);
}
