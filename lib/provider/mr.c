// SPDX-License-Identifier: MIT
/* Memory regions. They belong to a domain, so each is registered with all of its endpoints. */
#define HASH_NONFATAL_OOM 1
#include <inttypes.h>
#include <uthash.h>

#include "provider.h"

struct exposure {
	LIST_ENTRY(exposure) node;
	struct kf_ep *ep;
	struct kcomm_mr *core;
};

struct kf_mr {
	struct fid_mr fid;
	struct kf_domain *domain;
	struct iovec range;
	unsigned rights; /* with none, kcomm need not know of it and its key means nothing */
	LIST_HEAD(, exposure) exposures;
	UT_hash_handle hh; /* by fid.key */
};

static int expose(struct kf_mr *mr, struct kf_ep *ep)
{
	struct exposure *exposure;
	int err;

	if (!(ep->caps & (FI_RMA | FI_ATOMIC)))
		return 0;
	exposure = malloc(sizeof(*exposure));
	if (!exposure)
		return -FI_ENOMEM;
	err = kcomm_mr_register_id(ep->core, mr->range.iov_base, mr->range.iov_len, mr->rights,
				   mr->fid.key, &exposure->core);
	if (err) {
		free(exposure);
		return kf_fail_core(err);
	}
	exposure->ep = ep;
	LIST_INSERT_HEAD(&mr->exposures, exposure, node);
	return 0;
}

/* From one endpoint, or from all if that is NULL. */
static void withdraw(struct kf_mr *mr, const struct kf_ep *ep)
{
	for (struct exposure *at = LIST_FIRST(&mr->exposures), *next; at; at = next) {
		next = LIST_NEXT(at, node);
		if (ep && at->ep != ep)
			continue;
		kcomm_mr_deregister(at->core);
		LIST_REMOVE(at, node);
		free(at);
	}
}

int kf_regions_expose(struct kf_ep *ep)
{
	int err = 0;

	for (struct kf_mr *mr = ep->domain->regions; mr && !err; mr = mr->hh.next)
		err = expose(mr, ep);
	return err;
}

void kf_regions_forget(struct kf_ep *ep)
{
	for (struct kf_mr *mr = ep->domain->regions; mr; mr = mr->hh.next)
		withdraw(mr, ep);
}

static void unpublish(struct kf_mr *mr)
{
	withdraw(mr, NULL);
	HASH_DEL(mr->domain->regions, mr);
}

static int publish(struct kf_mr *mr)
{
	struct kf_domain *domain = mr->domain;
	struct kf_mr *other;
	int err = 0;

	HASH_FIND(hh, domain->regions, &mr->fid.key, sizeof(uint64_t), other);
	if (other)
		return kf_fail(-FI_ENOKEY, "the key %#" PRIx64 " is in use", mr->fid.key);
	HASH_ADD(hh, domain->regions, fid.key, sizeof(uint64_t), mr);
	if (!mr->hh.tbl)
		return -FI_ENOMEM;
	for (size_t i = 0; i < domain->all.count && !err; i++)
		err = expose(mr, domain->all.eps[i]);
	if (err)
		unpublish(mr);
	return err;
}

static int mr_close(struct fid *fid)
{
	struct kf_mr *mr = (struct kf_mr *)fid;
	struct kf_domain *domain = mr->domain;

	kf_enter(domain);
	if (mr->rights)
		unpublish(mr);
	domain->users--;
	free(mr);
	return (int)kf_leave(domain, 0);
}

/* Neither binding to an endpoint nor enabling is needed, but programs for other providers do both. */
static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (other->fclass != FI_CLASS_EP)
		return kf_fail(-FI_ENOSYS, "remote accesses to a region are not counted");
	return 0;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops fid_ops = KF_FID_OPS(mr_close, mr_bind, mr_control);

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
		   void *context)
{
	struct kf_domain *domain = (struct kf_domain *)fid;
	struct kf_mr *mr;
	int err;

	if (count != 1 || offset)
		return kf_fail(-FI_EINVAL, "a region is one range, with an offset of 0");
	if (flags)
		return kf_fail(-FI_EBADFLAGS, "registering takes no flags");
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->fid = (struct fid_mr){ .fid = { FI_CLASS_MR, context, &fid_ops }, .key = key };
	mr->domain = domain;
	mr->range = *iov;
	mr->rights = (access & FI_REMOTE_READ ? KCOMM_REMOTE_READ : 0) |
		     (access & FI_REMOTE_WRITE ? KCOMM_REMOTE_WRITE : 0);
	kf_enter(domain);
	err = mr->rights ? publish(mr) : 0;
	if (err) {
		free(mr);
	} else {
		domain->users++;
		*out = &mr->fid;
	}
	return (int)kf_leave(domain, err);
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	return mr_regv(fid, &(struct iovec){ (void *)buf, len }, 1, access, offset, key, flags, mr,
		       context);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **mr)
{
	if (!attr || attr->auth_key_size)
		return kf_fail(-FI_EINVAL, "attr is NULL, or has an authorization key");
	return mr_regv(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
		       attr->requested_key, flags, mr, attr->context);
}

struct fi_ops_mr kf_mr_ops = {
	.size = sizeof(kf_mr_ops),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
