// SPDX-License-Identifier: MIT
/*
 * Splits an access to pinned memory between the mapping, which has the region's whole pages, and
 * commands, which reach the rest.
 *
 * Nothing is announced to the owner, who revokes instead of waiting. A revoked mapping shows a
 * scratch page, so what was done through one counts only if its word is still good afterwards.
 */
#include "core/granted.h"

#include "core/attachments.h"
#include "core/commands.h"
#include "core/reach.h"

#define OVERLAP_MIN (64 * KC_KIB) /* from here on the poller copies, even what is mapped */

/* One access in progress. */
struct job {
	struct kcomm_ep *ep;
	const struct kcdev_grant *grant;
	const struct kc_attachment *attachment; /* NULL if commands do it all */
	const struct kc_access *access;
	struct kc_batch *batch;
};

static bool is_mapped(const struct kc_attachment *attachment, const struct kc_access *access)
{
	return attachment && attachment->map &&
	       kc_within(access->offset - access->below - attachment->map_offset,
			 access->below + access->above, attachment->map_len);
}

/* Where the region would begin, if its first edge were mapped too. */
static char *origin_of(const struct kc_attachment *attachment)
{
	return attachment->map - attachment->map_offset;
}

static int check(const struct kc_attachment *attachment, const struct kc_access *access)
{
	int err = kc_access_permitted(access, attachment->rights, attachment->len);

	if (!err && is_mapped(attachment, access))
		err = kc_access_aligned(access, (uintptr_t)origin_of(attachment));
	return err;
}

static int end_mapped(struct kcomm_ep *ep, const struct kc_attachment *attachment, size_t len)
{
	int err;

	ep->stats->mapped_accesses++;
	ep->stats->mapped_bytes += len;
	if (likely(kc_hold_still_valid(&attachment->hold)))
		return 0;
	err = kc_hold_check(ep->grants, &attachment->hold);
	return err == -ECONNRESET ? 0 : err;
}

/* ---- Puts and gets ---- */

/* Posts a command for up to len bytes at offset, as far as the local side is contiguous. */
static size_t command_copy(const struct job *job, uint64_t offset, struct kc_cursor *local,
			   size_t len)
{
	char *here = NULL;

	if (len)
		len = kc_min(len, kc_cursor_run(local, &here));
	kc_batch_add(job->ep, job->batch,
		     &(struct kcdev_command){ .op = job->access->kind == KC_PUT ? KCDEV_OP_PUT :
										  KCDEV_OP_GET,
					      .grant = *job->grant,
					      .offset = offset,
					      .len = len,
					      .local = (uintptr_t)here });
	kc_cursor_seek(local, local->pos + len);
	return len;
}

static void map_copy(const struct job *job, struct kc_cursor *remote, struct kc_cursor *local,
		     size_t len)
{
	if (job->access->kind == KC_PUT)
		kc_cursor_copy(remote, local, len);
	else
		kc_cursor_copy(local, remote, len);
}

/* Returns how many of the bytes went through the mapping. */
static size_t copy_in_parts(const struct job *job, char *origin, struct kc_cursor *local)
{
	const char *low = origin + job->attachment->map_offset;
	const char *high = low + job->attachment->map_len;
	struct kc_cursor remote;
	size_t mapped = 0;

	kc_access_cursor(job->access, origin, &remote);
	while (remote.pos < remote.len) {
		char *there;
		size_t len = kc_cursor_run(&remote, &there);

		if (there >= low && there < high) {
			len = kc_cursor_inside(&remote, low, high);
			map_copy(job, &remote, local, len);
			mapped += len;
			continue;
		}
		if (there < low)
			len = kc_min(len, low - there);
		kc_cursor_seek(&remote, remote.pos + command_copy(job, there - origin, local, len));
	}
	return mapped;
}

static void copy(const struct job *job, struct kc_cursor *local)
{
	const struct kc_attachment *attachment = job->attachment;
	size_t mapped = job->access->len;
	struct kc_cursor remote;
	int err;

	if (!attachment) {
		command_copy(job, job->access->offset, local, job->access->len);
		return;
	}
	if (is_mapped(attachment, job->access)) {
		kc_access_cursor(job->access, origin_of(attachment), &remote);
		map_copy(job, &remote, local, mapped);
	} else {
		/* With no mapping the cursor only counts offsets, and any origin will do. */
		mapped = copy_in_parts(job, attachment->map ? origin_of(attachment) : (char *)job,
				       local);
	}
	err = mapped ? end_mapped(job->ep, attachment, mapped) : 0;
	if (err)
		job->batch->error = err;
}

/* ---- Atomics ---- */

static void command_atomic(const struct job *job, const struct kc_atomic *atomic)
{
	static const uint16_t ops[] = {
		[KCOMM_ATOMIC_ADD] = KCDEV_OP_ADD,   [KCOMM_ATOMIC_AND] = KCDEV_OP_AND,
		[KCOMM_ATOMIC_OR] = KCDEV_OP_OR,     [KCOMM_ATOMIC_XOR] = KCDEV_OP_XOR,
		[KCOMM_ATOMIC_MIN] = KCDEV_OP_MIN,   [KCOMM_ATOMIC_MAX] = KCDEV_OP_MAX,
		[KCOMM_ATOMIC_SWAP] = KCDEV_OP_SWAP, [KCOMM_ATOMIC_CSWAP] = KCDEV_OP_CSWAP,
	};
	bool is_signed = atomic->type == KCOMM_I32 || atomic->type == KCOMM_I64;

	kc_batch_add(job->ep, job->batch,
		     &(struct kcdev_command){
			     .op = ops[atomic->op],
			     .flags = is_signed ? KCDEV_COMMAND_SIGNED : 0,
			     .grant = *job->grant,
			     .offset = job->access->offset,
			     .len = job->access->len,
			     .operand = atomic->operand,
			     .compare = atomic->op == KCOMM_ATOMIC_CSWAP ? atomic->compare : 0 });
}

/* The kernel does no floating point, so it is asked to swap in a result worked out here. */
static void command_float(const struct job *job)
{
	struct kc_atomic swap = { .op = KCOMM_ATOMIC_CSWAP, .type = KCOMM_U64 };

	do {
		swap.compare = job->batch->value;
		swap.operand = kc_atomic_result(&job->access->atomic, swap.compare);
		command_atomic(job, &swap);
	} while (!kc_batch_finish(job->ep, job->batch) && job->batch->value != swap.compare);
}

static void update(const struct job *job)
{
	const struct kc_access *access = job->access;

	if (is_mapped(job->attachment, access)) {
		job->batch->value = kc_atomic_apply(&access->atomic,
						    origin_of(job->attachment) + access->offset);
		job->batch->error = end_mapped(job->ep, job->attachment, access->len);
	} else if (kc_type_is_float(access->atomic.type) &&
		   access->atomic.op != KCOMM_ATOMIC_SWAP) {
		command_float(job);
	} else {
		command_atomic(job, &access->atomic);
	}
}

/* ---- Ways in ---- */

static bool is_for_the_poller(const struct kcomm_ep *ep, const struct kc_access *access)
{
	return ep->settings.poller && access->len >= OVERLAP_MIN;
}

/* A grant needs no link, but its owner's end must be noticed: an attachment keeps its pages. */
static int reach_owner(struct kc_peer *peer)
{
	if (!peer->watched && kc_peer_connect(peer, false))
		return KC_INDIRECT;
	return kc_direct_left(peer->local) ? -ECONNRESET : 0;
}

int kc_granted_start(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_rma *rma,
		     struct kc_cursor *local)
{
	struct job job = { ep, &rma->card.grant, NULL, &rma->access, &rma->batch };
	bool plain = local->layout == KC_PLAIN && !rma->access.tile;
	int err = reach_owner(peer);

	/* Only an attachment can check the range before the first of many commands has run. */
	if (!err)
		err = kc_attachment_get(ep, peer, job.grant, !plain, &job.attachment);
	if (!err && job.attachment)
		err = check(job.attachment, job.access);
	else if (!err && !plain)
		err = KC_INDIRECT;
	if (err)
		return err;
	rma->batch = (struct kc_batch){ 0 };
	if (plain && is_for_the_poller(ep, job.access))
		job.attachment = NULL;
	if (job.access->kind == KC_ATOMIC)
		update(&job);
	else
		copy(&job, local);
	return 0;
}

int kc_granted_try(struct kcomm_ep *ep, const struct kcdev_grant *grant,
		   const struct kc_access *access, void *buf)
{
	const struct kc_attachment *attachment = kc_attachment_find(ep, grant);

	if (!is_mapped(attachment, access) || check(attachment, access) ||
	    !kc_hold_valid(&attachment->hold) || is_for_the_poller(ep, access))
		return KC_INDIRECT;
	kc_reach_plain(access, origin_of(attachment), buf);
	return end_mapped(ep, attachment, access->len);
}

int kc_granted_probe(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant)
{
	const struct kc_attachment *attachment = NULL;
	int err = reach_owner(peer);

	if (!err)
		err = kc_attachment_get(ep, peer, grant, true, &attachment);
	return err < 0 ? err : attachment != NULL;
}

bool kc_granted_read(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant,
		     uint64_t offset, struct kc_cursor *local, size_t len)
{
	struct kc_access access = { .kind = KC_GET, .offset = offset, .len = len, .above = len };
	struct kc_batch batch = { 0 };
	struct job job = { ep, grant, NULL, &access, &batch };

	if (kc_attachment_get(ep, peer, grant, true, &job.attachment) || !job.attachment ||
	    check(job.attachment, &access))
		return false;
	copy(&job, local);
	return !kc_batch_finish(ep, &batch);
}
