// SPDX-License-Identifier: MIT
/* Operations on an endpoint with many connected peers, each with receives posted for it. */
#include <sys/resource.h>

#include "scale.h"

#define RECEIVES 32 /* for each peer. The last takes any tag */
#define DESCRIPTORS 12 /* for each: its endpoint's, and both ends of its links */
#define ROUNDS 2000
#define SILENCE_NS (100 * KC_MS) /* long enough for an endpoint to stop polling a ring */

struct crowd {
	size_t count;
	struct pair *pairs;
	struct kcomm_req (*reqs)[RECEIVES];
};

static void raise_descriptor_limit(rlim_t needed)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max < needed || setrlimit(RLIMIT_NOFILE, &limit))
		errx(EXIT_FAILURE, "so many peers need %lu descriptors; raise ulimit -Hn", needed);
}

static struct crowd gather(struct kcomm_ep *here, size_t count)
{
	struct crowd crowd = { count, zeroed(count, sizeof(*crowd.pairs)),
			       zeroed(count, sizeof(*crowd.reqs)) };

	raise_descriptor_limit(count * DESCRIPTORS);
	for (size_t i = 0; i < count; i++) {
		crowd.pairs[i] = pair_open(here);
		for (size_t k = 0; k < RECEIVES; k++)
			check(kcomm_irecv(here, crowd.pairs[i].to_there,
					  k + 1 < RECEIVES ? k : KCOMM_ANY_TAG, NULL, 0,
					  &crowd.reqs[i][k]));
	}
	for (int64_t end_ns = kc_now_ns() + SILENCE_NS; kc_now_ns() < end_ns;)
		check(kcomm_progress(here));
	return crowd;
}

/* Returns the nanoseconds that removing each took. */
static double disperse(struct crowd crowd)
{
	int64_t start_ns = kc_now_ns();
	double ns;

	for (size_t i = 0; i < crowd.count; i++)
		check(kcomm_peer_remove(crowd.pairs[i].here, crowd.pairs[i].to_there));
	ns = ns_each(start_ns, crowd.count);
	for (size_t i = 0; i < crowd.count; i++)
		if (crowd.pairs[i].there)
			check(kcomm_finalize(crowd.pairs[i].there));
	free(crowd.reqs);
	free(crowd.pairs);
	return ns;
}

static double among(const struct pair *pair, size_t count, void (*step)(const struct pair *))
{
	struct crowd crowd = gather(pair->here, count);
	int64_t start_ns;
	double ns;

	step(pair);
	start_ns = kc_now_ns();
	for (size_t i = 0; i < ROUNDS; i++)
		step(pair);
	ns = ns_each(start_ns, ROUNDS);
	disperse(crowd);
	return ns;
}

static double round_trip(const struct pair *pair, size_t count)
{
	return among(pair, count, pair_round_trip);
}

static void arm_once(const struct pair *pair)
{
	do
		check(kcomm_progress(pair->here));
	while (kcomm_arm(pair->here) == -EAGAIN);
}

static double arm(const struct pair *pair, size_t count)
{
	return among(pair, count, arm_once);
}

static void register_once(const struct pair *pair)
{
	static uint64_t word;
	struct kcomm_mr *mr;

	check(kcomm_mr_register(pair->here, &word, sizeof(word), KCOMM_REMOTE_READ, &mr));
	check(kcomm_mr_deregister(mr));
}

static double deregister(const struct pair *pair, size_t count)
{
	return among(pair, count, register_once);
}

static double remove_peers(const struct pair *pair, size_t count)
{
	return disperse(gather(pair->here, count));
}

/* One at a time, and only the survivor's side is on the clock. */
static double lose_peers(const struct pair *pair, size_t count)
{
	struct crowd crowd = gather(pair->here, count);
	double ns = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t start_ns;

		arm_once(pair);
		check(kcomm_finalize(crowd.pairs[i].there));
		crowd.pairs[i].there = NULL;
		start_ns = kc_now_ns();
		pair_finish(pair, &crowd.reqs[i][0], -ECONNRESET);
		ns += ns_each(start_ns, count);
	}
	disperse(crowd);
	return ns;
}

const struct probe peer_probes[] = {
	{ "round-trip", "peers", 10, round_trip,
	  "a message each way, while the others are silent" },
	{ "arm", "peers", 10, arm, "getting ready to sleep" },
	{ "deregister", "peers", 10, deregister, "a region is registered and deregistered" },
	{ "peer-end", "peers", 10, lose_peers, "a peer ends, and its receives fail" },
	{ "peer-remove", "peers", 10, remove_peers, "a peer is removed, and its receives fail" },
	{ 0 },
};
