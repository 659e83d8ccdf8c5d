// SPDX-License-Identifier: MIT
/* The matching table, against lists that are searched from the front. */
#include "core/ep.h"
#include "unit.h"

#define PEERS 3
#define MODEL_MAX 400
#define MANY ((size_t)100000)

static struct kc_match match;
static struct kc_peer peers[PEERS];

/* The model, oldest first. */
static struct {
	void *items[MODEL_MAX];
	size_t count;
} posted, stored;

static void open_table(void)
{
	match = (struct kc_match){ 0 };
	CU_ASSERT_EQUAL_FATAL(kc_match_init(&match), 0);
	for (int i = 0; i < PEERS; i++) {
		peers[i].index = i;
		kc_list_init(&peers[i].stored);
	}
}

static void store(struct kc_message *message)
{
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare(&match, NULL), 0);
	kc_list_append(&message->peer->stored, &message->of_peer);
	kc_match_store(&match, message);
}

static bool takes(const struct kc_req *req, const struct kc_message *message)
{
	return (req->status.peer == KCOMM_ANY_PEER || req->status.peer == message->peer->index) &&
	       req->channel == kc_top_of(message->packet.control) &&
	       (req->status.tag | req->ignore) == (message->packet.word | req->ignore);
}

static void unpost(size_t at)
{
	kc_match_unpost(&match, posted.items[at]);
	free(posted.items[at]);
	memmove(&posted.items[at], &posted.items[at + 1], (--posted.count - at) * sizeof(void *));
}

static void unstore(size_t at)
{
	struct kc_message *message = stored.items[at];

	kc_match_unstore(&match, message);
	kc_list_remove(&message->of_peer);
	free(message);
	memmove(&stored.items[at], &stored.items[at + 1], (--stored.count - at) * sizeof(void *));
}

/* A few that recur, and enough others to make the table sweep. */
static uint64_t random_tag(void)
{
	return unit_random(4) ? unit_random(4) : unit_random(SIZE_MAX);
}

static void receive(bool wildcards)
{
	struct kc_req *req = calloc(1, sizeof(*req));
	bool any = wildcards && !unit_random(3);
	struct kc_peer *from = any ? NULL : &peers[unit_random(PEERS)];
	size_t at = 0;

	req->status.peer = any ? KCOMM_ANY_PEER : from->index;
	req->status.tag = random_tag();
	req->channel = unit_random(2);
	if (wildcards && !unit_random(4))
		req->ignore = unit_random(4) ?: UINT64_MAX;
	req->flags = req->ignore ? KC_REQ_MASKED : 0;
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare(&match, req), 0);
	while (at < stored.count && !takes(req, stored.items[at]))
		at++;
	CU_ASSERT_PTR_EQUAL_FATAL(kc_match_message(&match, req, from),
				  at < stored.count ? stored.items[at] : NULL);
	if (at < stored.count) {
		unstore(at);
		free(req);
	} else {
		kc_match_post(&match, req);
		posted.items[posted.count++] = req;
	}
}

static void arrive(void)
{
	struct kc_message *message = calloc(1, sizeof(*message));
	unsigned channel = unit_random(2);
	size_t at = 0;

	message->peer = &peers[unit_random(PEERS)];
	message->packet.control = KC_MESSAGE | channel << KC_TOP_SHIFT;
	message->packet.word = random_tag();
	while (at < posted.count && !takes(posted.items[at], message))
		at++;
	CU_ASSERT_PTR_EQUAL_FATAL(
		kc_match_receive(&match, message->peer->index, channel, message->packet.word),
		at < posted.count ? posted.items[at] : NULL);
	if (at < posted.count) {
		unpost(at);
		free(message);
	} else {
		store(message);
		stored.items[stored.count++] = message;
	}
}

static void count_visit(struct kc_req *req, void *count)
{
	++*(size_t *)count;
}

TEST(match, agrees_with_a_model)
{
	size_t steps = unit_rounds(50000), visited = 0;

	open_table();
	for (size_t step = 0; step < steps; step++) {
		/* Each side is ahead in turn, and the first wildcard finds messages waiting. */
		if (unit_random(4) < (step / 500 % 2 ? 3U : 1U))
			receive(step > 1500);
		else
			arrive();
		if (posted.count == MODEL_MAX)
			unpost(unit_random(MODEL_MAX));
		if (stored.count == MODEL_MAX)
			unstore(unit_random(MODEL_MAX));
	}
	kc_match_each(&match, SIZE_MAX, count_visit, &visited);
	CU_ASSERT_EQUAL(visited, posted.count);
	CU_ASSERT_EQUAL(match.stored_count, stored.count);
	CU_ASSERT(match.mask < (size_t)32 * MODEL_MAX);
	while (posted.count)
		unpost(0);
	while (stored.count)
		unstore(0);
	CU_ASSERT_EQUAL(match.wild, 0);
	kc_match_release(&match);
}

/* A seek stays within one run of taken entries, so the run around a key bounds its probes. */
static double mean_probes(void)
{
	size_t run = 0, keys = 0, probes = 0;

	for (size_t i = 0; i <= match.mask; i++) {
		run = match.entries[i].source ? run + 1 : 0;
		keys += run != 0;
		probes += run;
	}
	CU_ASSERT(keys >= MANY);
	return (double)probes / (double)keys;
}

/* Tags that are counters, at each place in the word. */
static void with_each_stride(void (*add)(size_t i, uint64_t tag))
{
	for (unsigned shift = 0; shift <= 47; shift += unit_rounds(1) > 1 ? 1 : 4) {
		open_table();
		for (size_t i = 0; i < MANY; i++)
			add(i, (uint64_t)i << shift);
		CU_ASSERT(mean_probes() < 12);
		kc_match_release(&match);
	}
}

static void post_tag(size_t i, uint64_t tag)
{
	static struct kc_req reqs[MANY];

	reqs[i].status.tag = tag;
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare(&match, &reqs[i]), 0);
	kc_match_post(&match, &reqs[i]);
}

static void store_tag(size_t i, uint64_t tag)
{
	static struct kc_message messages[MANY];

	messages[i].peer = &peers[i % PEERS];
	messages[i].packet.word = tag;
	store(&messages[i]);
}

TEST(match, many_posted_tags_take_few_probes)
{
	with_each_stride(post_tag);
}

TEST(match, many_stored_tags_take_few_probes)
{
	with_each_stride(store_tag);
}
