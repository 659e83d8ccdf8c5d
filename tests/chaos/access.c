// SPDX-License-Identifier: MIT
/* Puts that gets read back, and additions to one word, on every player's region. */
#include "chaos.h"

#define REGION_ID 7
#define LANE_LEN (640 * KIB)
#define FIRST_LANE 64 /* after the word */

static uint8_t *region;

static struct {
	unsigned puts, gets; /* in flight */
	bool spoilt; /* the latest put failed */
	struct letter *notice; /* the owner may look at the lane until this has arrived */
} uses[PLAYERS_MAX][LANES];

static size_t start_of(int origin, uint64_t lane)
{
	return FIRST_LANE + ((size_t)origin * LANES + lane) * LANE_LEN;
}

void access_open(void)
{
	size_t len = start_of(plan.players, 0);
	struct kcomm_mr *mr;

	region = buffer(len);
	memset(region, 0, FIRST_LANE);
	OK(kcomm_mr_register_id(ep, region, len, READ_WRITE, REGION_ID, &mr));
	OK(kcomm_mr_key(mr, &ledger->players[rank].key));
}

void access_close(void)
{
	ledger->players[rank].word = *(_Atomic uint64_t *)region;
}

static void aim(struct kcomm_op *post, int owner, size_t offset)
{
	post->key = one_in(2) ? &ledger->players[owner].key : NULL;
	post->region = post->key ? 0 : REGION_ID;
	post->offset = offset;
}

/* ---- Lanes ---- */

static struct lane *lane_of(const struct op *op)
{
	return &ledger->pairs[rank][op->peer].lanes[op->word];
}

static void aim_at_lane(struct op *op, struct kcomm_op *post, struct kcomm_tile *tile)
{
	const struct lane *lane = lane_of(op);

	aim(post, op->peer, start_of(rank, op->word) + lane->offset);
	op_buffer(op, post, lane->len);
	if (!lane->piece)
		return;
	*tile = (struct kcomm_tile){ .size = lane->piece,
				     .dims = 1,
				     .count = { lane->len / lane->piece },
				     .stride = { 2 * (ptrdiff_t)lane->piece } };
	post->remote_tile = tile;
}

void check_notified(int from, uint64_t index)
{
	const struct lane *lane = &ledger->pairs[from][rank].lanes[index % LANES];
	const uint8_t *got = region + start_of(from, index) + lane->offset;
	uint8_t *want = malloc(lane->len + 1);
	size_t piece = lane->piece ?: lane->len;

	CHECK(want && index < LANES);
	fill(want, lane->len, lane->id);
	for (size_t done = 0; done < lane->len; done += piece)
		check_same(got + 2 * done, want + done, piece);
	free(want);
	ledger->tally.notifications++;
}

static void finish_put(struct op *op)
{
	uses[op->peer][op->word].puts--;
	uses[op->peer][op->word].spoilt = op->status.error;
	ledger->tally.puts += !op->status.error;
	if (op->stream == NOTIFIED)
		letter_finish(op);
}

static void put(struct op *op)
{
	struct lane *lane = lane_of(op);
	struct kcomm_op *post = OP(PUT);
	struct kcomm_tile tile;

	lane->id = random_next(&dice);
	lane->offset = roll(64);
	lane->piece = one_in(4) ? 1 + roll(200) : 0;
	lane->len = size_for(lane->id, (LANE_LEN - 64) / (lane->piece ? 2 : 1));
	lane->len -= lane->piece ? lane->len % lane->piece : 0;
	aim_at_lane(op, post, &tile);
	layout_fill(&op->layout, lane->id);
	op->what = "put";
	op->finish = finish_put;
	uses[op->peer][op->word].puts++;
	uses[op->peer][op->word].notice = one_in(4) ? letter_begin(op, NOTIFIED) : NULL;
	if (uses[op->peer][op->word].notice) {
		post->flags = KCOMM_NOTIFY | KCOMM_DATA;
		post->data = op->word;
		letter_post(op, post);
	} else {
		op->stream = EXACT;
		CHECK(op_post(op, post));
	}
}

/* An owner that is finalizing refuses a put by packets, while a direct get still works. */
static bool is_in_doubt(int owner, uint64_t lane)
{
	return is_gone(owner) && (uses[owner][lane].spoilt || uses[owner][lane].puts);
}

static void finish_get(struct op *op)
{
	uses[op->peer][op->word].gets--;
	ledger->tally.gets += !op->status.error;
	if (op->status.error != -ECONNRESET && !is_in_doubt(op->peer, op->word))
		layout_check(&op->layout, op->status.error ? 0 : op->layout.len, lane_of(op)->id);
}

static void get(struct op *op)
{
	struct kcomm_op *post = OP(GET, .flags = uses[op->peer][op->word].puts ? KCOMM_FENCE : 0);
	struct kcomm_tile tile;

	aim_at_lane(op, post, &tile);
	op->what = "get";
	op->finish = finish_get;
	op->cancellable = true;
	uses[op->peer][op->word].gets++;
	CHECK(op_post(op, post));
}

static bool is_free(int owner, uint64_t lane)
{
	const struct letter *notice = uses[owner][lane].notice;

	return !uses[owner][lane].puts && !uses[owner][lane].gets && (!notice || notice->arrived);
}

/* ---- The word ---- */

static void finish_add(struct op *op)
{
	struct player *owner = &ledger->players[op->peer];

	owner->adds_tried -= op->status.error == -ECANCELED;
	if (op->status.error)
		return;
	CHECK(op->word < ADDS_MAX);
	if (atomic_exchange(&owner->fetched[op->word], true))
		fail("two additions found %" PRIu64 " at rank %d", op->word, op->peer);
	owner->adds_done++;
	ledger->tally.atomics++;
}

static void add(struct op *op)
{
	struct kcomm_op *post = OP(ATOMIC, .atomic = KCOMM_ATOMIC_ADD, .type = KCOMM_U64,
				   .operand.u64 = 1, .buf = &op->word);

	aim(post, op->peer, 0);
	op->word = UINT64_MAX;
	op->cancellable = true;
	ledger->players[op->peer].adds_tried++;
	CHECK(op_post(op, post));
}

void access_something(int owner)
{
	struct op *op = op_new(owner, "addition", owner, finish_add);

	if (!op)
		return;
	op->word = roll(LANES);
	if (one_in(3) && ledger->players[owner].adds_tried < ADDS_MAX - PLAYERS_MAX)
		add(op);
	else if (one_in(2) && is_free(owner, op->word))
		put(op);
	else
		get(op);
	/* These need only the owner's progress, whereas a notification may need a receive. */
	if (op->stream != NOTIFIED && one_in(64))
		op_block(op);
}
