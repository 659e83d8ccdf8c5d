/* SPDX-License-Identifier: MIT */
/*
 * Linked between kcomm-bench and the library, this damages payloads, so that a test can see
 * each workload notice. In a message of DAMAGED_LEN bytes it changes byte $DAMAGE_AT.
 */
#include <kcomm.h>
#include <stdlib.h>

#define DAMAGED_LEN 203

#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name

WRAPPED(kcomm_send);
WRAPPED(kcomm_isend);
WRAPPED(kcomm_am_inject);
WRAPPED(kcomm_post);
WRAPPED(kcomm_put);
WRAPPED(kcomm_get);
WRAPPED(kcomm_fetch_add);
WRAPPED(kcomm_allreduce);

static const void *damage(const void *buf, size_t len)
{
	const char *at = getenv("DAMAGE_AT");

	if (len == DAMAGED_LEN)
		((uint8_t *)buf)[at ? strtoul(at, NULL, 10) : 0]++;
	return buf;
}

int __wrap_kcomm_send(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len)
{
	return __real_kcomm_send(ep, peer, tag, damage(buf, len), len);
}

int __wrap_kcomm_isend(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len,
		       struct kcomm_req *req)
{
	return __real_kcomm_isend(ep, peer, tag, damage(buf, len), len, req);
}

int __wrap_kcomm_am_inject(struct kcomm_ep *ep, int peer, unsigned id, const void *buf, size_t len)
{
	return __real_kcomm_am_inject(ep, peer, id, damage(buf, len), len);
}

int __wrap_kcomm_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	if (op->opcode == KCOMM_OP_SEND && (op->tile || op->iov))
		(*(uint8_t *)(op->tile ? op->buf : op->iov[op->len - 1].iov_base))++;
	return __real_kcomm_post(ep, op, req);
}

int __wrap_kcomm_put(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset,
		     const void *buf, size_t len, struct kcomm_req *req)
{
	return __real_kcomm_put(ep, key, offset, damage(buf, len), len, req);
}

int __wrap_kcomm_get(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, void *buf,
		     size_t len, struct kcomm_req *req)
{
	return __real_kcomm_get(ep, key, offset, buf, len / 2, req);
}

int __wrap_kcomm_fetch_add(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset,
			   uint64_t add, uint64_t *old, struct kcomm_req *req)
{
	return __real_kcomm_fetch_add(ep, key, offset, add + 1, old, req);
}

int __wrap_kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
			   enum kcomm_type type, enum kcomm_reduction reduction)
{
	((double *)in)[count / 2]++;
	return __real_kcomm_allreduce(group, in, out, count, type, reduction);
}
