// SPDX-License-Identifier: MIT
/*
 * A group whose members post what they like, send any notice, and damage their window. Once the
 * others have left, member 0's collectives must all end. Until something has been damaged, each
 * that succeeds must be right, however the members disagree.
 */
#include "coll/exchange.h"
#include "coll/meeting.h"
#include "core/protocols.h"
#include "fuzz.h"

#define MEMBERS 3
#define CALLS_MAX 8 /* of one member */
#define TURNS_MAX 1000

enum step { DESCRIBE, POST, TURN, DAMAGE, NOTICE, STEPS };

/* Each byte that goes into a member's nth collective is n, and so is each that should come out. */
struct call {
	struct kcomm_coll coll;
	struct kcomm_req req;
	size_t counts[MEMBERS];
	size_t out_len;
};

static struct rig {
	struct member {
		struct kcomm_ep *ep;
		struct kcomm_group *group;
		struct call calls[CALLS_MAX + 1];
		int count;
	} members[MEMBERS];
	struct __attribute__((packed)) {
		uint8_t kind, root, uneven;
		uint16_t count;
	} next;
	bool damaged;
} rig;

static size_t len_of(unsigned use, const struct kcomm_coll *coll, int rank, size_t total)
{
	if (!use || (use & KC_AT_ROOT && rank != coll->root))
		return 0;
	return use & KC_BLOCKS ? total : coll->count;
}

/* Each buffer is an allocation, so that the sanitizer sees any overrun; or NULL if it may be. */
static struct call *prepare(struct member *member)
{
	struct call *call = &member->calls[member->count++];
	int kind = KCOMM_BARRIER + rig.next.kind % KCOMM_ALLTOALL, rank = member->group->rank;
	const struct kc_shape *shape = &kc_shapes[kind];
	bool uneven = rig.next.uneven && (shape->in | shape->out) & KC_BLOCKS;
	struct kcomm_coll *coll = &call->coll;
	size_t total = 0, in_len;

	for (int i = 0; i < MEMBERS; i++) {
		call->counts[i] = rig.next.count >> uneven * (i + (kind == KCOMM_ALLTOALL) * rank);
		total += call->counts[i];
	}
	*coll = (struct kcomm_coll){ kind, rig.next.root % MEMBERS, .count = call->counts[rank],
				     .type = KCOMM_U8, .reduction = KCOMM_MIN };
	coll->in_blocks.counts = uneven && shape->in & KC_BLOCKS ? call->counts : NULL;
	coll->out_blocks.counts = uneven && shape->out & KC_BLOCKS ? call->counts : NULL;
	in_len = len_of(shape->in, coll, rank, total);
	call->out_len = len_of(shape->out, coll, rank, total);
	coll->in = in_len ? memset(malloc(in_len), member->count, in_len) : NULL;
	coll->out = call->out_len ? calloc(1, call->out_len) : NULL;
	return call;
}

static void post(struct member *member)
{
	struct call *call = prepare(member);

	require(!kcomm_coll_post(member->group, &call->coll, &call->req));
}

/* One of each way through the short forms, which only calls that block take. */
static int run(struct kcomm_group *group, const struct kcomm_coll *coll)
{
	if (coll->in_blocks.counts || coll->out_blocks.counts)
		return kcomm_coll_run(group, coll);
	switch (coll->kind) {
	case KCOMM_ALLREDUCE:
		return kcomm_allreduce(group, coll->in, coll->out, coll->count, coll->type,
				       coll->reduction);
	case KCOMM_SCATTER:
		return kcomm_scatter(group, coll->in, coll->out, coll->count, coll->root);
	case KCOMM_ALLGATHER:
		return kcomm_allgather(group, coll->in, coll->out, coll->count);
	case KCOMM_ALLTOALL:
		return kcomm_alltoall(group, coll->in, coll->out, coll->count);
	default:
		return kcomm_coll_run(group, coll);
	}
}

/* A word of one of the things that this member writes, and the others read. */
static void damage_window(struct input *input, const struct kc_local *local)
{
	uint8_t part = take_byte(input), slot = take_byte(input), offset = take_byte(input);
	int self = local->window.self;
	const struct iovec parts[] = {
		{ local->seats[self], sizeof(*local->seats) },
		{ &local->marks[self], sizeof(uint64_t) },
		{ kc_cell_of(&rig.members[0].group->local, self), sizeof(struct kc_cell) },
		{ kc_slot_of(local, self, slot) + local->slot_len, MEMBERS * sizeof(uint64_t) },
		{ local->window.head, sizeof(uint64_t) },
		{ local->window.head->awaits, 2 * sizeof(uint64_t) },
	}, *chosen = &parts[part % ARRAY_SIZE(parts)];

	damage(input, (char *)chosen->iov_base + (offset & -8) % chosen->iov_len, 8);
	rig.damaged = true;
}

static void play(struct input *input)
{
	uint8_t byte = take_byte(input), later;
	struct member *member = &rig.members[(byte >> 4) % MEMBERS];
	enum step step = (byte & 15) % STEPS;
	uint64_t word;

	if (step == DESCRIBE) {
		take(input, &rig.next, sizeof(rig.next));
	} else if (step == DAMAGE) {
		damage_window(input, &member->group->local);
	} else if (step == NOTICE && member != rig.members) {
		later = take_byte(input);
		take(input, &word, sizeof(word));
		require(!kc_notice_send(member->ep, member->group->peers[0],
					member->group->id + later, word));
	} else if (step == POST && member->count < CALLS_MAX) {
		post(member);
	} else {
		turn(member->ep);
	}
}

/* The first so many members take turns, until the last collective of each has ended. */
static void settle(int count)
{
	for (int turns = 0, done = 0; done < count; turns++) {
		const struct member *member = &rig.members[done];

		require(turns < TURNS_MAX);
		turn(rig.members[turns % count].ep);
		done += kcomm_done(&member->calls[member->count - 1].req);
	}
}

/* It ends with a barrier, which opens the window. */
static void open_group(void)
{
	rig = (struct rig){ 0 };
	for (int i = 0; i < MEMBERS; i++)
		require(!kcomm_open(
			&(struct kcomm_attr){ .size = sizeof(struct kcomm_attr), .linger_ns = -1 },
			&rig.members[i].ep));
	for (struct member *member = rig.members; member < rig.members + MEMBERS; member++) {
		int peers[MEMBERS];

		for (int i = 0; i < MEMBERS; i++)
			peers[i] =
				kcomm_peer_add(member->ep, (uint8_t *)&rig.members[i].ep->address);
		require(!kcomm_group_create(member->ep, peers, MEMBERS, &member->group));
	}
	for (int i = MEMBERS; i--;)
		post(&rig.members[i]);
	settle(MEMBERS);
	require(!rig.members[0].group->error);
}

static void judge(const struct member *member)
{
	for (int i = 0; i < member->count; i++) {
		const struct call *call = &member->calls[i];
		const char *out = call->coll.out;
		int error = call->req.status.error;

		require(!error || error == -EPROTO || error == -ECONNRESET ||
			(error == -ECANCELED && member != rig.members));
		require(error || rig.damaged || !call->out_len ||
			(*out == i + 1 && !memcmp(out, out + 1, call->out_len - 1)));
		free((void *)call->coll.in);
		free(call->coll.out);
	}
}

TARGET(group)
{
	struct member *victim = rig.members;
	struct call *last;

	open_group();
	while (input->len)
		play(input);
	for (int i = 1; i < MEMBERS; i++)
		kcomm_finalize(rig.members[i].ep);
	settle(1);
	last = prepare(victim);
	last->req.status.error = run(victim->group, &last->coll);
	require(!last->req.status.error || (unsigned)kcomm_group_failed(victim->group) < MEMBERS);
	require(!kcomm_finalize(victim->ep));
	for (int i = 0; i < MEMBERS; i++)
		judge(&rig.members[i]);
}
