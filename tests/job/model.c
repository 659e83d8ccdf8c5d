// SPDX-License-Identifier: MIT
/*
 * Random mixes of operations, against a reference model. JOB_TEST_SEED chooses another mix.
 *
 * In each round, both ends of a pair draw the same script: messages, and receives with
 * random masks. Which receive gets which message follows from the two orders alone, so the
 * model knows it whatever the timing. One-sided operations are fenced and aim at a slice
 * that is the origin's alone, so a local copy of the slice says what each must see.
 */
#include "job.h"

#define MESSAGES 24 /* for each pair and round; as many receives and active messages */
#define SLICE (96 * KIB)
#define MAX_PEERS 4

struct message {
	uint64_t tag;
	uint64_t seed;
	size_t len;
	unsigned flags;
	bool channel;
};

struct receive {
	uint64_t ignore;
	size_t room;
	const struct message *aim;
	const struct message *gets;
};

struct script {
	struct message messages[MESSAGES];
	struct receive receives[MESSAGES];
};

/* An operation in flight, and what must be true when it completes. */
struct flight {
	struct layout layout;
	int error;
	const struct message *message; /* for a receive */
	int peer;
	uint8_t *want; /* for a get or an atomic */
	struct kcomm_req req;
};

enum stream { SENDS, RECEIVES, ACTIVE, ONE_SIDED, STREAMS };

static uint64_t seed, dice; /* the dice are this rank's own */
static size_t in_flight;
static struct kcomm_cq *cq;

static struct peer {
	struct script out, in;
	size_t posted[STREAMS];
	uint64_t active_sent, active_due;
	uint8_t slice[SLICE];
} peers[MAX_PEERS];

static size_t draw_len(uint64_t *random, size_t limit)
{
	static const size_t scales[] = { 17, 17, 300, 4200, 20 * KIB, 700 * KIB };
	size_t scale = scales[random_below(random, COUNT(scales))];

	if (scale > 100 * KIB && random_below(random, 4))
		scale /= 8;
	return random_below(random, scale < limit ? scale : limit);
}

/* The model of matching: the oldest message that fits and is not taken. */
static const struct message *match(const struct script *script, const struct receive *receive,
				   bool *taken)
{
	for (size_t i = 0;; i++) {
		const struct message *message = &script->messages[i];

		if (!taken[i] && message->channel == receive->aim->channel &&
		    !((message->tag ^ receive->aim->tag) & ~receive->ignore)) {
			taken[i] = true;
			return message;
		}
	}
}

static void draw_script(struct script *script, int64_t round, int from, int to)
{
	static const unsigned flags[] = {
		0, 0, KCOMM_DATA, KCOMM_SYNC, KCOMM_DELIVERY | KCOMM_DATA, KCOMM_INJECT
	};
	static const uint64_t masks[] = { 0, 0, 0, 1, 1ULL << 63, UINT64_MAX };
	uint64_t random = (seed << 32) + (round * MAX_PEERS + from) * MAX_PEERS + to;
	bool taken[MESSAGES] = { false };

	for (struct message *m = script->messages; m < script->messages + MESSAGES; m++) {
		m->tag = random_next(&random) & (1ULL << 63 | 3);
		m->seed = random_next(&random);
		m->flags = flags[random_below(&random, COUNT(flags))];
		m->len =
			draw_len(&random, m->flags & KCOMM_INJECT ? KCOMM_EAGER_LEN + 1 : SIZE_MAX);
		m->channel = random_below(&random, 4) == 0;
	}
	for (struct receive *r = script->receives; r < script->receives + MESSAGES; r++) {
		size_t aim = random_below(&random, MESSAGES);

		while (taken[aim])
			aim = (aim + 1) % MESSAGES;
		r->aim = &script->messages[aim];
		r->ignore = masks[random_below(&random, COUNT(masks))];
		r->gets = match(script, r, taken);
		r->room = r->gets->len + random_below(&random, 16);
		if (random_below(&random, 8) == 0)
			r->room = random_below(&random, r->room + 1);
	}
}

static struct flight *new_flight(enum shape shape, size_t len)
{
	struct flight *flight = calloc(1, sizeof(*flight));

	CHECK(flight);
	layout_make(&flight->layout, shape, len, &dice);
	return flight;
}

static struct flight *any_flight(size_t len)
{
	return new_flight(random_below(&dice, SHAPES), len);
}

static void land(struct kcomm_ep *at, const struct kcomm_event *event)
{
	const struct kcomm_status *status = &event->status;
	struct flight *flight = event->context;
	const struct message *message = flight->message;
	const struct layout *layout = &flight->layout;

	EQ(status->error, flight->error);
	if (message) {
		EQ(status->peer, flight->peer);
		EQ(status->tag, message->tag);
		EQ(status->len, message->len);
		EQ(status->data, message->flags & KCOMM_DATA ? message->seed : 0);
		layout_check(layout, status->error ? layout->len : message->len, message->seed);
	}
	if (flight->want)
		check_same(layout->area + layout->origin, flight->want, layout->len);
	free(flight->want);
	layout_free(&flight->layout);
	free(flight);
	in_flight--;
}

static void launch(struct flight *flight, struct kcomm_op *op)
{
	op->context = flight;
	op->cq = random_below(&dice, 2) ? cq : NULL;
	op->handler = op->cq ? NULL : land;
	in_flight++;
	OK(kcomm_post(ep, layout_use(&flight->layout, op),
		      random_below(&dice, 2) ? &flight->req : NULL));
}

/* Each sender has a channel of its own, where a wildcard can only mean that sender. */
static uint16_t channel_of(const struct message *message, int from)
{
	return message->channel ? 1 + from : 0;
}

static void post_send(int to, const struct message *message)
{
	struct flight *flight = any_flight(message->len);

	layout_fill(&flight->layout, message->seed);
	launch(flight, OP(SEND, .peer = to, .tag = message->tag, .flags = message->flags,
			  .data = message->seed, .channel = channel_of(message, rank)));
}

static void post_receive(int from, const struct receive *receive)
{
	struct kcomm_op op = {
		.opcode = KCOMM_OP_RECV,
		.peer = receive->aim->channel && random_below(&dice, 2) ? KCOMM_ANY_PEER : from,
		.channel = channel_of(receive->aim, from),
		.tag = receive->aim->tag,
		.ignore = receive->ignore,
	};
	struct flight *flight = any_flight(receive->room);
	struct kcomm_req probe;

	/* A claim that succeeds at once takes the message that the receive would have. */
	if (random_below(&dice, 4) == 0) {
		struct kcomm_op claim = op;

		claim.opcode = KCOMM_OP_PROBE;
		claim.flags = KCOMM_CLAIM | KCOMM_NOWAIT;
		if (!kcomm_post(ep, &claim, &probe)) {
			WAIT(&probe);
			op.message = probe.status.buf;
		}
	}
	flight->peer = from;
	flight->message = receive->gets;
	flight->error = receive->room < receive->gets->len ? -EMSGSIZE : 0;
	launch(flight, &op);
}

static void handle(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	EQ(am->data, peers[am->peer].active_due++);
	check_pattern(am->header, am->header_len, ~am->data);
	check_pattern(am->payload, am->len, am->data);
}

static void post_active(int to)
{
	struct flight *flight = any_flight(draw_len(&dice, KCOMM_EAGER_LEN + 1));
	uint64_t number = peers[to].active_sent++;
	uint8_t header[KCOMM_AM_HEADER_LEN];

	layout_fill(&flight->layout, number);
	launch(flight, OP(AM, .peer = to, .flags = KCOMM_DATA, .data = number,
			  .header = fill(header, sizeof(header), ~number),
			  .header_len = draw_len(&dice, sizeof(header) + 1)));
}

static void post_one_sided(int to)
{
	enum kcomm_opcode opcode = KCOMM_OP_PUT + random_below(&dice, 3);
	size_t len = opcode == KCOMM_OP_ATOMIC ? 8 : draw_len(&dice, SLICE);
	size_t offset =
		random_below(&dice, SLICE - len + 1) & (opcode == KCOMM_OP_ATOMIC ? ~7UL : ~0UL);
	struct flight *flight =
		opcode == KCOMM_OP_PUT ? any_flight(len) : new_flight(SHAPE_PLAIN, len);
	uint8_t *copy = peers[to].slice + offset;
	uint64_t value = random_next(&dice), word;

	if (opcode == KCOMM_OP_PUT) {
		layout_fill(&flight->layout, value);
		fill(copy, len, value);
	} else {
		flight->want = malloc(len + 1);
		CHECK(flight->want);
		memcpy(flight->want, copy, len);
	}
	if (opcode == KCOMM_OP_ATOMIC) {
		memcpy(&word, copy, 8);
		word += value;
		memcpy(copy, &word, 8);
	}
	launch(flight, &(struct kcomm_op){ .opcode = opcode,
					   .flags = KCOMM_FENCE,
					   .peer = to,
					   .offset = rank * SLICE + offset,
					   .type = KCOMM_U64,
					   .operand.u64 = value });
}

/* Returns false if the stream that the dice chose has ended. */
static bool post_next(void)
{
	enum stream stream = random_below(&dice, STREAMS);
	int other = (int)random_below(&dice, ranks);
	struct peer *peer = &peers[other];
	size_t index = peer->posted[stream];

	if (index == MESSAGES)
		return false;
	peer->posted[stream]++;
	if (stream == SENDS)
		post_send(other, &peer->out.messages[index]);
	else if (stream == RECEIVES)
		post_receive(other, &peer->in.receives[index]);
	else if (stream == ACTIVE)
		post_active(other);
	else
		post_one_sided(other);
	return true;
}

static void harvest(void)
{
	struct kcomm_event event;

	spin();
	while (kcomm_cq_pop(cq, &event, 1) == 1)
		land(ep, &event);
}

static void play(int64_t round)
{
	uint64_t eagerness = 1 + random_below(&dice, 60);

	for (int other = 0; other < ranks; other++) {
		draw_script(&peers[other].out, round, rank, other);
		draw_script(&peers[other].in, round, other, rank);
		memset(peers[other].posted, 0, sizeof(peers[other].posted));
	}
	for (size_t left = (size_t)ranks * STREAMS * MESSAGES; left; left -= post_next())
		if (random_below(&dice, eagerness) == 0)
			harvest();
	while (in_flight)
		harvest();
}

CASE(mixed_operations, .ranks = { 3, 1, 2, MAX_PEERS }, .variants = PATHS | SAFE, .flags = VM)
{
	const int64_t rounds = scaled(8, 1000);
	struct kcomm_mr *mr;

	seed = strtoull(getenv("JOB_TEST_SEED") ?: "1", NULL, 0);
	dice = ~seed * MAX_PEERS + rank;
	cq = new_cq();
	for (int other = 0; other < ranks; other++)
		poison(peers[other].slice, SLICE);
	OK(kcomm_mr_register_id(ep, buffer(ranks * SLICE), ranks * SLICE, READ_WRITE, 0, &mr));
	OK(kcomm_am_register(ep, 0, handle, NULL));
	meet();

	for (int64_t round = 0; round < rounds; round++)
		play(round);

	for (int other = 0; other < ranks; other++)
		PROGRESS_UNTIL(peers[other].active_due == (uint64_t)rounds * MESSAGES);
	OK(kcomm_barrier(kcomm_world(ep)));
	EQ(counted("unexpected_bytes"), 0);
}
