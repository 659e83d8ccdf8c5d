// SPDX-License-Identifier: MIT
/* The world's collectives, as binomial trees of messages on a channel of their own. */
#include <stdlib.h>

#include "boot/boot.h"
#include "core/protocols.h"
#include "core/wait.h"

struct kcomm_group {
	struct kcomm_ep *ep;
	int failed;
};

struct kcomm_group *kcomm_world(struct kcomm_ep *ep)
{
	if (kc_enter(ep))
		return NULL;
	if (!ep->world && (ep->world = malloc(sizeof(*ep->world))))
		*ep->world = (struct kcomm_group){ ep, -ENOENT };
	kc_leave(ep, 0);
	return ep->world;
}

int kcomm_group_failed(const struct kcomm_group *group)
{
	return group ? group->failed : kc_fail_null("group");
}

/* After a failure every step still runs, empty, with the failed rank in its tag. */
static void step(struct kcomm_group *group, enum kcomm_opcode opcode, int peer, void *buf,
		 size_t len)
{
	bool sending_failure = opcode == KCOMM_OP_SEND && group->failed >= 0;
	struct kcomm_op op = { .opcode = opcode,
			       .peer = peer,
			       .channel = KCOMM_CHANNELS,
			       .tag = sending_failure ? group->failed + 1 : 0,
			       .ignore = UINT64_MAX,
			       .buf = buf,
			       .len = sending_failure ? 0 : len };
	struct kcomm_req req;
	int err = kc_post(group->ep, &op, &req);

	if (!err)
		err = kc_wait_posted(group->ep, kc_req_of(&req));
	if (group->failed < 0 && (err || req.status.tag))
		group->failed = err ? peer : (int)req.status.tag - 1;
}

static void spread(struct kcomm_group *group, void *buf, size_t len, int root)
{
	int size = group->ep->ranks, me = (group->ep->rank - root + size) % size, bit = 1;

	while (bit < size && !(me & bit))
		bit *= 2;
	if (me)
		step(group, KCOMM_OP_RECV, (me - bit + root) % size, buf, len);
	for (bit /= 2; bit; bit /= 2)
		if (me + bit < size)
			step(group, KCOMM_OP_SEND, (me + bit + root) % size, buf, len);
}

static int conclude(struct kcomm_group *group)
{
	struct kcomm_status status = { .error = -ECONNRESET, .peer = group->failed };

	return kc_leave(group->ep, group->failed < 0 ? 0 : kc_explain(group->ep, &status));
}

int kcomm_broadcast(struct kcomm_group *group, void *buf, size_t len, int root)
{
	int err = group ? kc_enter_to_wait(group->ep) : kc_fail_null("group");

	if (err)
		return err;
	if (root < 0 || root >= group->ep->ranks)
		return kc_leave(group->ep, kc_fail(-EINVAL, "root %d is no rank", root));
	spread(group, buf, len, root);
	return conclude(group);
}

#define REDUCE(T, U)                                                                \
	for (size_t i = 0; i < count; i++) {                                        \
		T a, b;                                                             \
		memcpy(&a, acc + i * sizeof(T), sizeof(T));                         \
		memcpy(&b, in + i * sizeof(T), sizeof(T));                          \
		a = op == KCOMM_SUM  ? (T)((U)a + (U)b) :                           \
		    op == KCOMM_PROD ? (T)((U)a * (U)b) :                           \
				       ((op == KCOMM_MIN ? b < a : a < b) ? b : a); \
		memcpy(acc + i * sizeof(T), &a, sizeof(T));                         \
	}

static const uint8_t widths[] = { 1, 1, 2, 2, 4, 4, 8, 8, 4, 8 };

static void reduce(char *acc, const char *in, size_t count, enum kcomm_type type,
		   enum kcomm_reduction op)
{
	if (op >= KCOMM_AND) {
		for (size_t i = 0; i < count * widths[type]; i++)
			acc[i] = (char)(op == KCOMM_AND ? acc[i] & in[i] :
					op == KCOMM_OR	? acc[i] | in[i] :
							  acc[i] ^ in[i]);
		return;
	}
	switch (type) {
	case KCOMM_I8:
		REDUCE(int8_t, uint64_t) break;
	case KCOMM_U8:
		REDUCE(uint8_t, uint64_t) break;
	case KCOMM_I16:
		REDUCE(int16_t, uint64_t) break;
	case KCOMM_U16:
		REDUCE(uint16_t, uint64_t) break;
	case KCOMM_I32:
		REDUCE(int32_t, uint64_t) break;
	case KCOMM_U32:
		REDUCE(uint32_t, uint64_t) break;
	case KCOMM_I64:
		REDUCE(int64_t, uint64_t) break;
	case KCOMM_U64:
		REDUCE(uint64_t, uint64_t) break;
	case KCOMM_F32:
		REDUCE(float, float) break;
	case KCOMM_F64:
		REDUCE(double, double) break;
	default:
		break;
	}
}

int kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		    enum kcomm_type type, enum kcomm_reduction reduction)
{
	size_t len;
	char *other;
	int err, me;

	if ((unsigned)type > KCOMM_F64 || (unsigned)reduction > KCOMM_XOR ||
	    (reduction >= KCOMM_AND && kc_type_is_float(type)))
		return kc_fail(-EINVAL, "there is no reduction %d on type %d", reduction, type);
	if (count && (!in || !out))
		return kc_fail_null(in ? "out" : "in");
	err = group ? kc_enter_to_wait(group->ep) : kc_fail_null("group");
	if (err)
		return err;
	len = count * widths[type];
	other = malloc(len + 1);
	if (!other)
		return kc_leave(group->ep, kc_fail_errno("allocate room for a reduction"));
	if (len && in != out)
		memcpy(out, in, len);
	me = group->ep->rank;
	for (int bit = 1; bit < group->ep->ranks; bit *= 2) {
		if (me & bit) {
			step(group, KCOMM_OP_SEND, me - bit, out, len);
			break;
		}
		if (me + bit >= group->ep->ranks)
			continue;
		step(group, KCOMM_OP_RECV, me + bit, other, len);
		if (group->failed < 0)
			reduce(out, other, count, type, reduction);
	}
	free(other);
	spread(group, out, len, 0);
	return conclude(group);
}

int kcomm_barrier(struct kcomm_group *group)
{
	return kcomm_allreduce(group, NULL, NULL, 0, KCOMM_U8, KCOMM_OR);
}

struct clone_boot {
	struct kc_boot boot;
	struct kcomm_group *world;
};

static int gather_addresses(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	memset(all, 0, len * boot->size);
	memcpy((char *)all + len * boot->rank, mine, len);
	return kcomm_allreduce(container_of(boot, struct clone_boot, boot)->world, all, all,
			       len * boot->size, KCOMM_U8, KCOMM_OR);
}

int kcomm_clone(struct kcomm_ep *ep, const struct kcomm_attr *given, struct kcomm_ep **clone)
{
	struct kcomm_attr attr;
	struct clone_boot boot;
	int err = clone ? kc_enter_to_wait(ep) : kc_fail_null("clone");

	if (err)
		return err;
	err = kc_leave(ep, kc_attr_read(&attr, given));
	if (err)
		return err;
	boot = (struct clone_boot){ { ep->rank, ep->ranks, gather_addresses, &attr },
				    kcomm_world(ep) };
	return kc_job_join(&boot.boot, &attr, ep->in_job, clone);
}
