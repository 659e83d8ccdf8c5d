// SPDX-License-Identifier: MIT
/*
 * How a group fails, and why none of its members hangs.
 *
 * A rank that fails tells every member, naming the culprit. A rank that is blocked fails if it
 * still needs something of a member that has failed or gone, and so only then: what a member
 * left in the window, or sent, stays good.
 *
 * Data carries a signature of all the collectives so far, so a disagreement shows as soon as any
 * passes between the two sides. If it leaves them waiting in different places, none does. So a
 * rank that is stuck for a while tells the one that it awaits what it is doing: its claim.
 * That also finds out a member that has freed the group, or whose split failed to make it.
 */
#include "coll/group.h"
#include "util/clock.h"

#define STUCK_NS (100 * KC_MS)
#define COARSE_ERROR_NS (10 * KC_MS)

/* A notice is a claim, with a number and a signature; or a failure, with an errno and a rank. */
#define CLAIM ((uint64_t)1 << 63)
#define NUMBER_MASK 0x7fffffffU
#define NO_SUCH_GROUP ((uint64_t)ECONNRESET << 32 | UINT32_MAX) /* no rank, so the sender */

bool kc_member_removed(const struct kcomm_group *group, int rank)
{
	const struct kc_contact *contact = group->ep->peers.contacts[group->peers[rank]];

	return !contact || contact->address.name.id != group->members[rank].id;
}

static int tell(struct kcomm_group *group, int rank, uint64_t word)
{
	if (rank == group->rank || group->members[rank].error || kc_member_removed(group, rank))
		return 0;
	return kc_notice_send(group->ep, group->peers[rank], group->id, word);
}

static void log_untold(int peer)
{
	kc_log(KCOMM_LOG_ERROR, "peer %d may wait for a group that has failed: %s", peer,
	       kcomm_last_error());
}

int kc_group_fail(struct kcomm_group *group, int error, int culprit)
{
	uint64_t told = error == -EPROTO ? EPROTO : ECONNRESET;

	if (group->error)
		return group->error;
	group->error = error;
	group->culprit = culprit;
	/* First: a member that is told gives its buffer back to its caller. */
	kc_messages_refuse(group);
	for (int rank = 0; rank < group->size; rank++)
		if (tell(group, rank, told << 32 | culprit))
			log_untold(group->peers[rank]);
	kc_chore(group->ep);
	return error;
}

int kc_group_fail_here(struct kcomm_group *group, int error)
{
	kc_log(KCOMM_LOG_ERROR, "giving up a group: %s", kcomm_last_error());
	return kc_group_fail(group, error, group->rank);
}

static void note_error(struct kcomm_group *group, int rank, int error, int culprit)
{
	struct kc_member *member = &group->members[rank];

	if (member->error)
		return;
	member->error = error;
	member->culprit = culprit;
	group->troubled = true;
}

/* ---- Claims ---- */

/* False if it is too early to say. */
static bool check_claim(struct kcomm_group *group, int rank, uint64_t claim)
{
	uint32_t number = claim >> 32, age = (group->number - number) & NUMBER_MASK;

	if (age > NUMBER_MASK / 2)
		return false;
	if (age < KC_HISTORY && group->history[number % KC_HISTORY] != (uint32_t)claim)
		kc_group_fail(group, -EPROTO, rank);
	return true;
}

static void keep_claim(struct kcomm_group *group, int rank, uint64_t claim)
{
	struct kc_member *member = &group->members[rank];

	group->claims -= member->claim != 0;
	member->claim = check_claim(group, rank, claim) ? 0 : claim;
	group->claims += member->claim != 0;
}

void kc_group_check_claims(struct kcomm_group *group)
{
	for (int rank = 0; rank < group->size; rank++)
		if (group->members[rank].claim)
			keep_claim(group, rank, group->members[rank].claim);
}

static void claim_if_stuck(struct kcomm_group *group)
{
	struct kc_member *member = &group->members[group->awaited];
	struct kc_upper *upper = &group->ep->upper;
	uint64_t claim = CLAIM | (uint64_t)group->number << 32 | group->signature;
	int64_t now = kc_coarse_ns();

	if (!group->blocked_ns)
		group->blocked_ns = now;
	if (member->told == claim)
		return;
	if (now < group->blocked_ns + STUCK_NS)
		upper->due_ns =
			kc_sooner(upper->due_ns, group->blocked_ns + STUCK_NS + COARSE_ERROR_NS);
	else if (tell(group, group->awaited, claim))
		group->blocked_ns = now;
	else
		member->told = claim;
}

static void take_notice(struct kcomm_group *group, int rank, uint64_t word)
{
	uint32_t culprit = word;

	if (word & CLAIM)
		keep_claim(group, rank, word);
	else
		note_error(group, rank, word >> 32 == EPROTO ? -EPROTO : -ECONNRESET,
			   culprit < (uint32_t)group->size ? (int)culprit : rank);
}

bool kc_on_notice(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word)
{
	struct kcomm_group *group = kc_group_find(ep, topic);

	for (int rank = 0; group && rank < group->size; rank++)
		if (group->peers[rank] == peer)
			take_notice(group, rank, word);
	if (!group && kc_group_may_come(ep, topic))
		return false;
	if (!group && word & CLAIM && kc_notice_send(ep, peer, topic, NO_SUCH_GROUP))
		log_untold(peer);
	return true;
}

/* ---- Waiting in vain ---- */

static void look_for_losses(struct kcomm_group *group)
{
	group->losses = group->ep->peers.losses;
	for (int rank = 0; rank < group->size; rank++) {
		const struct kc_peer *peer = group->ep->peers.peers[group->peers[rank]];

		if (kc_member_removed(group, rank) || (peer && peer->gone))
			note_error(group, rank, -ECONNRESET, rank);
	}
}

static bool needs_on_node(const struct kcomm_group *group, int member)
{
	const struct kc_action *action = &group->plan.actions[group->plan.next];

	if (action->kind == KC_DO_MEET)
		return kc_meeting_needs(&group->local, member);
	if (action->kind == KC_DO_EXCHANGE)
		return kc_exchange_needs(&group->local, &action->exchange, member);
	return action->kind == KC_DO_OPEN;
}

/* A member that has an error, and is still needed; or NULL. */
static const struct kc_member *find_lost(struct kcomm_group *group)
{
	const struct kc_member *members = group->members, *local = members + group->local.first;
	const struct kc_action *action;
	size_t index = 0;

	for (int i = 0; i < group->local.window.count; i++)
		if (local[i].error && needs_on_node(group, i))
			return &local[i];
	while ((action = kc_messages_next(&group->plan, &index))) {
		const struct kcomm_req *req = &action->message.req;

		if (members[action->message.rank].error && (!kcomm_done(req) || req->status.error))
			return &members[action->message.rank];
	}
	return NULL;
}

int kc_group_watch(struct kcomm_group *group)
{
	const struct kc_member *lost;

	if (unlikely(group->losses != group->ep->peers.losses))
		look_for_losses(group);
	lost = unlikely(group->troubled) ? find_lost(group) : NULL;
	if (lost)
		return kc_group_fail(group, lost->error, lost->culprit);
	claim_if_stuck(group);
	return KC_BLOCKED;
}
