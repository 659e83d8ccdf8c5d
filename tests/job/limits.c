// SPDX-License-Identifier: MIT
/* The limits in docs/settings.md: the last value within each works, and its error names it. */
#include <sys/resource.h>

#include "job.h"

#define PAST(call, limit) FAILS(call, -EINVAL, limit)
#define TOO_LONG ((size_t)1 << 63)
#define LONGEST "9223372036854775807"

static struct kcomm_req req;
static uint8_t buf[2 * KCOMM_EAGER_LEN];

CASE(lengths, .ranks = { 1 })
{
	const struct iovec halves[] = { { buf, TOO_LONG / 2 }, { buf, TOO_LONG / 2 } };
	struct kcomm_mr *mr;

	PAST(kcomm_isend(ep, 0, 0, buf, TOO_LONG, &req), LONGEST);
	PAST(kcomm_irecv(ep, 0, 0, buf, TOO_LONG, &req), LONGEST);
	PAST(perform(OP(SEND, .iov = halves, .len = 2)), LONGEST);
	PAST(kcomm_mr_register(ep, buf, TOO_LONG, READ_WRITE, &mr), LONGEST);
	PAST(kcomm_broadcast(kcomm_world(ep), buf, TOO_LONG, 0), LONGEST);
	PAST(kcomm_inject(ep, 0, 0, buf, KCOMM_EAGER_LEN + 1), "KCOMM_EAGER_LEN (4096)");
	OK(kcomm_inject(ep, 0, 0, buf, KCOMM_EAGER_LEN));
	OK(kcomm_recv(ep, 0, 0, buf, TOO_LONG - 1, NULL));
}

static void count_header(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	board[0] += am->header_len;
}

CASE(counts, .ranks = { 1 })
{
	struct kcomm_tile tile = { .size = 1, .dims = KCOMM_TILE_DIMS, .count = { 1, 1, 1, 1 } };
	struct kcomm_coll coll = { .kind = KCOMM_ALLGATHER, .in = buf, .out = buf, .count = 1 };

	PAST(perform(OP(SEND, .channel = KCOMM_CHANNELS)), "32767");
	complete(OP(SEND, .channel = KCOMM_CHANNELS - 1, .buf = buf, .tile = &tile));
	EQ(complete(OP(RECV, .channel = KCOMM_CHANNELS - 1, .buf = buf, .len = 8)).len, 1);
	tile.dims++;
	PAST(perform(OP(SEND, .buf = buf, .tile = &tile)), "1 to 4 dimensions");

	PAST(kcomm_am_register(ep, KCOMM_AM_IDS, count_header, NULL), "1023");
	OK(kcomm_am_register(ep, KCOMM_AM_IDS - 1, count_header, NULL));
	PAST(perform(OP(AM, .header = buf, .header_len = KCOMM_AM_HEADER_LEN + 1)),
	     "KCOMM_AM_HEADER_LEN (256)");
	complete(OP(AM, .am_id = KCOMM_AM_IDS - 1, .header = buf,
		    .header_len = KCOMM_AM_HEADER_LEN));
	PROGRESS_UNTIL(board[0] == KCOMM_AM_HEADER_LEN);

	coll.element_size = 4096;
	OK(kcomm_coll_run(kcomm_world(ep), &coll));
	coll.element_size++;
	PAST(kcomm_coll_run(kcomm_world(ep), &coll), "the most is 4096");

	PAST(kcomm_waitall(ep, &req, (size_t)INT_MAX + 1, 0), "2147483647");
	PAST(kcomm_waitany(ep, &req, (size_t)INT_MAX + 1, 0), "2147483647");
}

CASE(a_list_in_a_setting, .ranks = { 1 }, .flags = NO_JOIN)
{
	char list[129] = "";
	struct kcomm_ep *never;

	for (size_t i = 0; i < sizeof(list) - 1; i++)
		list[i] = i % 9 == 8 ? ',' : 'a';
	setenv("KCOMM_VERBS_DEVICES", list, 1);
	PAST(kcomm_open(NULL, &never), "127 bytes");
	check_last_error(PLACE(__LINE__), "KCOMM_VERBS_DEVICES");
}

/* Each refusal leaves the endpoint able to allocate what does fit. */
CASE(allocations, .ranks = { 1 }, .flags = NO_SANITIZER | NO_FABRIC)
{
	void *memory;

	FAILS(kcomm_alloc(ep, TOO_LONG, &memory), -ENOMEM, "this machine has");
	set_limit(RLIMIT_FSIZE, 256 * MIB);
	OK(kcomm_alloc(ep, 128 * MIB, &memory));
	FAILS(kcomm_alloc(ep, 128 * MIB, &memory), -EFBIG, "ulimit -f");
	set_limit(RLIMIT_AS, self_status("VmSize:") * KIB + 32 * MIB);
	FAILS(kcomm_alloc(ep, 64 * MIB, &memory), -ENOMEM, "ulimit -v and vm.max_map_count");
	OK(kcomm_alloc(ep, MIB, &memory));
}

/* Rank 0 makes the group's window, and rank 1 has no room for it. */
CASE(a_window_that_cannot_be_mapped, .flags = SHM_ONLY | NO_SANITIZER, .env = { "KCOMM_LOG=off" })
{
	struct kcomm_group *world = kcomm_world(ep);

	exchange(next, 8);
	if (rank == 1)
		set_limit(RLIMIT_AS, self_status("VmSize:") * KIB + 512 * KIB);
	meet();
	FAILS(kcomm_barrier(world), -ECONNRESET, rank ? "vm.max_map_count" : "rank 1");
}
