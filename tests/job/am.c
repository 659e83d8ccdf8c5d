// SPDX-License-Identifier: MIT
/* Active messages. */
#include "job.h"

#define ID 7

static struct kcomm_counter *handled;

static size_t header_len(uint64_t number)
{
	static const size_t lens[] = { 0, 1, 8, 13, KCOMM_AM_HEADER_LEN };

	return lens[number % COUNT(lens)];
}

/* Message number n has n as its word, ~n as its header's seed and n as its payload's. */
static void post_numbered(unsigned id, uint64_t number, size_t len, struct kcomm_counter *sent)
{
	uint8_t header[KCOMM_AM_HEADER_LEN];

	POST(NULL, AM, .peer = next, .am_id = id, .flags = KCOMM_DATA, .data = number,
	     .header = fill(header, sizeof(header), ~number), .header_len = header_len(number),
	     .buf = fill(buffer(len), len, number), .len = len, .counter = sent);
	explicit_bzero(header, sizeof(header));
}

static void check_landed(struct kcomm_ep *at, const struct kcomm_event *event)
{
	OK(event->status.error);
	EQ(event->status.peer, prev);
	check_pattern(event->status.buf, event->status.len, (uintptr_t)event->context);
	OK(kcomm_counter_add(handled, 1));
}

/* The context is the number that is due. */
static void check_numbered(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	uint64_t *due = context;

	CHECK(at == ep);
	EQ(am->peer, prev);
	EQ(am->data, (*due)++);
	EQ(am->header_len, header_len(am->data));
	EQ(((uintptr_t)am->header | (uintptr_t)am->payload) % 8, 0);
	check_pattern(am->header, am->header_len, ~am->data);
	if (am->len <= KCOMM_EAGER_LEN) {
		check_pattern(am->payload, am->len, am->data);
		OK(kcomm_counter_add(handled, 1));
		return;
	}
	CHECK(!am->payload);
	POST(NULL, RECV, .message = am->message, .buf = buffer(am->len), .len = am->len,
	     .handler = check_landed, .context = (void *)(uintptr_t)am->data);
}

static void every_size(bool registered_first)
{
	struct kcomm_counter *sent = new_counter();
	const size_t count = 2 * COUNT(sizes);
	uint64_t due = 0;

	handled = new_counter();
	if (registered_first)
		OK(kcomm_am_register(ep, ID, check_numbered, &due));
	meet();
	for (size_t i = 0; i < count; i++)
		post_numbered(ID, i, sizes[i * 7 % (COUNT(sizes) - 1)], sent);
	if (!registered_first) {
		send_word(next, 0, 0);
		recv_word(prev, 0);
		OK(kcomm_am_register(ep, ID, check_numbered, &due));
	}
	OK(kcomm_counter_wait(handled, count, FOREVER));
	OK(kcomm_counter_wait(sent, count, FOREVER));
	EQ(counted("am_handled"), count);
}

CASE(every_size_in_order, .ranks = { 2, 1 }, .variants = PATHS | BACKGROUND, .flags = THREADS)
{
	every_size(true);
}

CASE(wait_for_their_handler, .ranks = { 2, 1 }, .flags = VM)
{
	every_size(false);
}

CASE(each_id_has_its_own_line)
{
	struct kcomm_counter *sent = new_counter();
	uint64_t due[2] = { 0 };

	handled = new_counter();
	OK(kcomm_am_register(ep, 0, check_numbered, &due[0]));
	OK(kcomm_am_register(ep, 0, NULL, NULL));
	OK(kcomm_am_register(ep, KCOMM_AM_IDS - 1, check_numbered, &due[1]));
	meet();
	for (int i = 0; i < 20; i++)
		post_numbered(i % 2 ? KCOMM_AM_IDS - 1 : 0, i / 2, 100, sent);
	OK(kcomm_counter_wait(handled, 10, FOREVER));
	EQ(due[0], 0);
	meet();

	/* These arrive while older ones still wait for the next progress. */
	for (int i = 10; i < 20; i++)
		post_numbered(0, i, 100, sent);
	meet();
	OK(kcomm_am_register(ep, 0, check_numbered, &due[0]));
	OK(kcomm_counter_wait(handled, 30, FOREVER));
	CHECK(!waiting(prev, 0));
}

static void keep(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	*(struct kcomm_am *)context = *am;
}

CASE(destination_named_later, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	const size_t len = 604800;
	uint64_t random = rank;
	struct kcomm_am am;

	OK(kcomm_am_register(ep, ID, keep, &am));
	for (int i = 0; i < SHAPES * SHAPES; i++) {
		size_t room = i % 4 == 3 ? len / 3 : len;
		struct kcomm_req send;
		struct layout out, in;

		am.message = NULL;
		layout_make(&out, i / SHAPES, len, &random);
		layout_make(&in, i % SHAPES, room, &random);
		layout_fill(&out, i);
		meet_serving();
		OK(kcomm_post(ep, layout_use(&out, OP(AM, .peer = next, .am_id = ID)), &send));
		PROGRESS_UNTIL(am.message);
		CHECK(am.id == ID && am.len == len);
		settle();
		CHECK(!kcomm_done(&send));
		meet_serving();
		EQ(perform(layout_use(&in, OP(RECV, .message = am.message))),
		   room < len ? -EMSGSIZE : 0);
		WAIT(&send);
		layout_check(&in, room, i);
		layout_free(&out);
		layout_free(&in);
	}
}

static void check_small(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	check_pattern(am->payload, am->len, am->len);
	*(size_t *)context += am->len + 1;
}

static void build(void *payload, size_t len, void *context)
{
	fill(payload, len, len);
}

CASE(every_way_to_send, .ranks = { 2, 1 })
{
	size_t got = 0, want = 0;
	uint64_t random = rank;

	OK(kcomm_am_register(ep, ID, check_small, &got));
	for (size_t i = 0; sizes[i] <= KCOMM_EAGER_LEN; i++) {
		uint8_t buf[KCOMM_EAGER_LEN];
		size_t len = sizes[i];
		struct layout out;

		OK(kcomm_am_inject(ep, next, ID, len ? fill(buf, len, len) : NULL, len));
		OK(perform(OP(AM, .peer = next, .am_id = ID, .fill = build, .len = len,
			      .header = buf, .header_len = i)));
		layout_make(&out, i % SHAPES, len, &random);
		layout_fill(&out, len);
		OK(perform(layout_use(&out,
				      OP(AM, .peer = next, .am_id = ID, .flags = KCOMM_DELIVERY))));
		layout_free(&out);
		want += 3 * (len + 1);
	}
	PROGRESS_UNTIL(got == want);
}

/* The payload must outlast the posts that its handler makes. */
static void reply(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	OK(kcomm_am_inject(at, am->peer, ID + 1, am->payload, am->len));
	check_pattern(am->payload, am->len, am->len);
}

CASE(all_ask_all, .ranks = { 4, 1 }, .variants = PLAIN | SAFE, .flags = VM)
{
	uint8_t buf[200];
	size_t got = 0, want = 0;

	OK(kcomm_am_register(ep, ID, reply, NULL));
	OK(kcomm_am_register(ep, ID + 1, check_small, &got));
	for (int64_t i = 0, count = scaled(5000, 1000000); i < count; i++) {
		size_t len = i % sizeof(buf);

		OK(kcomm_am_inject(ep, (int)(i % ranks), ID, fill(buf, len, len), len));
		want += len + 1;
		if (i % 1000 == 999)
			PROGRESS_UNTIL(got == want);
	}
}

CASE(unhandled_ones_obey_the_cap, .attr = { .unexpected_max = MIB })
{
	const size_t count = 1000, len = KCOMM_EAGER_LEN;
	struct kcomm_counter *sent = new_counter();
	size_t got = 0;

	for (size_t i = 0; rank == 0 && i < count; i++)
		POST(NULL, AM, .peer = 1, .am_id = ID, .fill = build, .len = len, .counter = sent);
	if (rank == 0) {
		PROGRESS_UNTIL(board[0]);
		EQ(kcomm_counter_wait(sent, count, 30 * MSEC), -ETIMEDOUT);
		nudge(1);
		OK(kcomm_counter_wait(sent, count, FOREVER));
		return;
	}
	PROGRESS_UNTIL(counted("unexpected_bytes") > MIB / 8);
	board[0] = 1;
	serve(0);
	OK(kcomm_am_register(ep, ID, check_small, &got));
	PROGRESS_UNTIL(got == count * (len + 1));
	GE(MIB, counted("unexpected_peak"));
}
