// SPDX-License-Identifier: MIT
/* The matching table, against lists that are searched from the front. */
#include "core/ep.h"
#include "unit.h"

#define PEERS 3
#define MODEL_MAX 400
#define MANY ((size_t)100000)

static struct kc_match match;
static struct kc_peer peers[PEERS], *by_index[PEERS];
static const struct kc_peers table_of_peers = { .peers = by_index };

/* The model, oldest first. */
static struct {
	void *items[MODEL_MAX];
	size_t count;
} posted, stored;

static void open_table(void)
{
	match = (struct kc_match){ 0 };
	kc_match_init(&match, &table_of_peers);
	for (int i = 0; i < PEERS; i++) {
		peers[i].index = i;
		by_index[i] = &peers[i];
		kc_list_init(&peers[i].stored);
		kc_table_init(&peers[i].table);
	}
}

static void close_table(void)
{
	for (int i = 0; i < PEERS; i++)
		kc_table_release(&match.tables, &peers[i].table);
	kc_match_release(&match);
	CU_ASSERT_EQUAL(match.tables.count, 0);
	CU_ASSERT_EQUAL(match.tables.stored_share, 0);
}

static void store(struct kc_message *message)
{
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare_store(&match, message->peer), 0);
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
	free(message);
	memmove(&stored.items[at], &stored.items[at + 1], (--stored.count - at) * sizeof(void *));
}

/* A few that recur, and enough others to make the table sweep. */
static uint64_t random_tag(void)
{
	return unit_random(4) ? unit_random(4) : unit_random(SIZE_MAX);
}

/* Mostly a few, and at times more than can be indexed. */
static uint64_t random_mask(void)
{
	if (!unit_random(50))
		return UINT64_MAX;
	return unit_random(3) ? 1 + unit_random(2) : 1 + unit_random((size_t)3 * KC_MASKS);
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
	if (wildcards && !unit_random(2))
		req->ignore = random_mask();
	req->flags = req->ignore ? KC_REQ_MASKED : 0;
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare_post(&match, req), 0);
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
		kc_match_receive(&match, message->peer, channel, message->packet.word),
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
	bool masks_ran_out = false, both_indexes = false;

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
		masks_ran_out |= match.masks_used == (1U << KC_MASKS) - 1;
		both_indexes |= match.indexes[KC_INDEXES - 1].by != KC_NO_INDEX;
	}
	CU_ASSERT(masks_ran_out && both_indexes);
	kc_match_each(&match, SIZE_MAX, count_visit, &visited);
	CU_ASSERT_EQUAL(visited, posted.count);
	CU_ASSERT_EQUAL(match.stored_count, stored.count);
	CU_ASSERT(peers[0].table.mask < (size_t)32 * MODEL_MAX);
	while (posted.count)
		unpost(0);
	while (stored.count)
		unstore(0);
	CU_ASSERT_EQUAL(match.wild, 0);
	CU_ASSERT_EQUAL(match.masks_used, 0);
	close_table();
}

/* A seek stays within one run of taken entries, so the run around a key bounds its probes. */
static double mean_probes(void)
{
	const struct kc_table *table = &peers[0].table;
	size_t run = 0, keys = 0, probes = 0;

	for (size_t i = 0; i <= table->mask; i++) {
		run = table->entries[i].key ? run + 1 : 0;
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
		close_table();
	}
}

static void post_tag(size_t i, uint64_t tag)
{
	static struct kc_req reqs[MANY];

	reqs[i].status.tag = tag;
	CU_ASSERT_EQUAL_FATAL(kc_match_prepare_post(&match, &reqs[i]), 0);
	kc_match_post(&match, &reqs[i]);
}

static struct kc_message messages[MANY];

static void store_tag(size_t i, uint64_t tag)
{
	messages[i].peer = &peers[0];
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

TEST(match, a_drained_flood_leaves_no_large_table)
{
	struct kc_req req = { .status = { .peer = KCOMM_ANY_PEER } };

	open_table();
	for (size_t i = 0; i < MANY; i++)
		store_tag(i, i);
	for (size_t i = MANY; i--;) {
		req.status.tag = i;
		CU_ASSERT_PTR_EQUAL_FATAL(kc_match_message(&match, &req, NULL), &messages[i]);
		CU_ASSERT_FATAL(i > MANY - 10 || match.indexes[0].by == KC_BY_TAG);
		kc_match_unstore(&match, &messages[i]);
	}
	CU_ASSERT_EQUAL(match.tables.stored_share, 0);
	CU_ASSERT(peers[0].table.mask < 1024 && match.indexed.mask < 1024);
	close_table();
}
