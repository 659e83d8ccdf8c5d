// SPDX-License-Identifier: MIT
/* A device that fails or stalls, and peers that die meanwhile. These need the mock. */
#include "rig.h"

#define HUGE_LEN (9 * MIB)

static uint64_t random_state = 1;

static void discard(struct placed *placed)
{
	rig->download(placed->buf, placed->layout.area, placed->layout.area_len);
	layout_free(&placed->layout);
}

static void post_huge(struct placed *placed, struct kcomm_req *req)
{
	place(placed, true, SHAPE_PLAIN, HUGE_LEN, rank ? 0 : 1, &random_state);
	OK(kcomm_post(ep, use(placed, rank ? OP(RECV, .peer = 0) : OP(SEND, .peer = 1)), req));
}

/* Returns how this rank's side ended. The pair can go on afterwards. */
static int transfer(void)
{
	struct kcomm_req req;
	struct placed placed;
	int error;

	post_huge(&placed, &req);
	error = kcomm_wait(ep, &req, FOREVER);
	if (error)
		discard(&placed);
	else
		expect(&placed, HUGE_LEN, 1);
	return error;
}

CASE(a_copy_fails_halfway, .flags = VM)
{
	open_device();
	mock.copies_until_failure = rank ? 0 : 7;
	FAILS(transfer(), -EIO, rank ? "the device of peer 0" : "the mock device cannot copy");
	mock.copies_until_failure = rank ? 7 : 0;
	EQ(transfer(), rank ? -EIO : 0);
	mock.events_fail = rank;
	EQ(transfer(), rank ? -EIO : 0);
	mock.events_fail = false;
	OK(transfer());
}

CASE(a_small_send_that_fails_sends_nothing)
{
	struct placed placed;
	void *event;

	open_device();
	if (rank) {
		EQ(recv_word(0, 0), 5);
		return;
	}
	place(&placed, true, SHAPE_PLAIN, 8, 1, &random_state);
	mock.copies_until_failure = 1;
	FAILS(perform(use(&placed, OP(SEND, .peer = 1))), -EIO, "hardware error");
	mock.events_fail = true;
	event = rig->hold();
	rig->fire(event);
	EQ(perform(OP(SEND, .peer = 1, .after = { device, event })), -EIO);
	send_word(1, 0, 5);
	discard(&placed);
}

CASE(a_failure_ends_a_collective_everywhere, .ranks = { 3 })
{
	struct kcomm_coll coll = { KCOMM_ALLREDUCE, .count = 1000 };
	uint8_t bytes[1000] = { 0 };

	open_device();
	coll.device = device;
	coll.in = coll.out = rig->upload(bytes, sizeof(bytes));
	mock.copies_until_failure = rank == 1;
	EQ(kcomm_coll_run(kcomm_world(ep), &coll), rank == 1 ? -EIO : -ECONNRESET);
	EQ(kcomm_group_failed(kcomm_world(ep)), 1);
	rig->download(coll.out, bytes, sizeof(bytes));
}

CASE(staging_is_bounded_and_need_not_be_pinned)
{
	open_device();
	mock.cannot_pin = true;
	OK(transfer());
	OK(kcomm_device_close(device));
	CHECK(mock.closed);
	open_device();
	mock.cannot_pin = false;
	OK(transfer());
	OK(transfer());
	EQ(mock.pinned_bytes, 2 * MIB);
}

/* The buffer is the library's for as long as the device may still touch it. */
CASE(a_death_waits_for_the_device, .flags = DEATHS)
{
	struct kcomm_req req;
	struct placed placed;

	open_device();
	mock.frozen = !rank;
	post_huge(&placed, &req);
	if (rank) {
		serve(0);
		vanish();
	}
	PROGRESS_UNTIL(mock.events);
	nudge(1);
	EQ(perform(OP(RECV, .peer = 1)), -ECONNRESET);
	CHECK(!kcomm_done(&req));
	mock.frozen = false;
	FAILS(kcomm_wait(ep, &req, FOREVER), -ECONNRESET, "rank 1");
	discard(&placed);
}

CASE(a_stalled_receiver_loses_nothing)
{
	struct kcomm_req req;
	struct placed placed;

	open_device();
	mock.frozen = rank;
	post_huge(&placed, &req);
	if (rank) {
		PROGRESS_UNTIL(mock.events == 4);
		for (uint64_t before = counted("sleeps"); counted("sleeps") < before + 20;)
			EQ(kcomm_wait(ep, &req, 50 * MSEC), -ETIMEDOUT);
		mock.frozen = false;
	}
	WAIT(&req);
	expect(&placed, HUGE_LEN, 1);
}

CASE(a_flush_waits_for_a_get_to_reach_the_device)
{
	struct region region = share_region(1, 100, READ_WRITE);
	struct kcomm_req req;
	struct placed placed;

	open_device();
	if (rank)
		return;
	mock.frozen = true;
	place(&placed, true, SHAPE_PLAIN, 100, 1, &random_state);
	OK(kcomm_post(ep, use(&placed, OP(GET, .key = &region.key)), &req));
	PROGRESS_UNTIL(mock.events);
	EQ(kcomm_flush(ep, 1, 50 * MSEC), -ETIMEDOUT);
	mock.frozen = false;
	OK(kcomm_flush(ep, 1, FOREVER));
	CHECK(kcomm_done(&req));
	expect(&placed, 0, 0);
}

/* The mock's close() checks that no copy is left. */
CASE(finalize_waits_for_copies)
{
	struct kcomm_req req;
	struct placed placed;

	open_device();
	mock.frozen = rank;
	post_huge(&placed, &req);
	if (rank) {
		PROGRESS_UNTIL(mock.events);
		mock.frozen = false;
		OK(leave());
		CHECK(mock.closed && kcomm_done(&req));
	} else {
		kcomm_wait(ep, &req, FOREVER);
	}
	discard(&placed);
}
