// SPDX-License-Identifier: MIT
/* Completion queues. Reading one is what drives its endpoints. */
#include <stdlib.h>

#include "op.h"

kf_inline uint64_t flags_of(const struct kf_op *op)
{
	return (op->flags & ~FI_COMPLETION) |
	       (op->req.status.flags & KCOMM_DATA ? FI_REMOTE_CQ_DATA : 0);
}

/* Each format, and an error's entry too, begins with the one before it. */
kf_inline void write_entry(const struct kf_op *op, void *to, size_t size)
{
	const struct kcomm_status *status = &op->req.status;
	struct fi_cq_tagged_entry *entry = to;

	entry->op_context = op->context;
	if (size >= sizeof(struct fi_cq_msg_entry)) {
		entry->flags = flags_of(op);
		entry->len = status->len;
	}
	if (size >= sizeof(struct fi_cq_data_entry)) {
		entry->buf = status->buf;
		entry->data = status->data;
	}
	if (size >= sizeof(struct fi_cq_tagged_entry))
		entry->tag = status->tag;
}

kf_inline void remove_entry(struct kf_cq *cq, struct kf_op **at)
{
	struct kf_op *op = *at;

	*at = op->next;
	if (!op->next)
		cq->end = at;
	kf_op_free(cq->watch.domain, op);
}

kf_inline ssize_t take(struct kf_cq *cq, char *entries, size_t max, fi_addr_t *sources, size_t size)
{
	size_t count = 0;

	for (; cq->first && count < max && likely(!cq->first->req.status.error); count++) {
		write_entry(cq->first, entries + count * size, size);
		if (sources)
			sources[count] = cq->first->source;
		remove_entry(cq, &cq->first);
	}
	if (count)
		return (ssize_t)count;
	if (unlikely(cq->first))
		return cq->first->req.status.error ? -FI_EAVAIL : 0;
	return unlikely(cq->overrun) ? -FI_EOVERRUN : -FI_EAGAIN;
}

kf_inline ssize_t read_sized(struct fid_cq *fid, void *entries, size_t max, size_t size)
{
	struct kf_cq *cq = (struct kf_cq *)fid;

	kf_enter(cq->watch.domain);
	kf_progress(&cq->watch);
	return kf_leave(cq->watch.domain, take(cq, entries, max, NULL, size));
}

static ssize_t read_context(struct fid_cq *fid, void *entries, size_t max)
{
	return read_sized(fid, entries, max, sizeof(struct fi_cq_entry));
}

static ssize_t read_msg(struct fid_cq *fid, void *entries, size_t max)
{
	return read_sized(fid, entries, max, sizeof(struct fi_cq_msg_entry));
}

static ssize_t read_data(struct fid_cq *fid, void *entries, size_t max)
{
	return read_sized(fid, entries, max, sizeof(struct fi_cq_data_entry));
}

static ssize_t read_tagged(struct fid_cq *fid, void *entries, size_t max)
{
	return read_sized(fid, entries, max, sizeof(struct fi_cq_tagged_entry));
}

static const struct {
	ssize_t (*read)(struct fid_cq *fid, void *entries, size_t max);
	size_t size;
} formats[] = {
	[FI_CQ_FORMAT_CONTEXT] = { read_context, sizeof(struct fi_cq_entry) },
	[FI_CQ_FORMAT_MSG] = { read_msg, sizeof(struct fi_cq_msg_entry) },
	[FI_CQ_FORMAT_DATA] = { read_data, sizeof(struct fi_cq_data_entry) },
	[FI_CQ_FORMAT_TAGGED] = { read_tagged, sizeof(struct fi_cq_tagged_entry) },
};

static ssize_t cq_readfrom(struct fid_cq *fid, void *entries, size_t max, fi_addr_t *sources)
{
	struct kf_cq *cq = (struct kf_cq *)fid;

	kf_enter(cq->watch.domain);
	kf_progress(&cq->watch);
	return kf_leave(cq->watch.domain, take(cq, entries, max, sources, cq->entry_size));
}

static int error_of(int core_error)
{
	switch (core_error) {
	case -EMSGSIZE:
		return FI_ETRUNC;
	case -ESTALE:
		return FI_ENOKEY;
	case -ERANGE:
		return FI_EACCES;
	default:
		return -core_error;
	}
}

static void write_error(const struct kf_op *op, struct fi_cq_err_entry *entry)
{
	const struct kcomm_status *status = &op->req.status;
	bool truncated = status->error == -EMSGSIZE;

	write_entry(op, entry, sizeof(struct fi_cq_tagged_entry));
	entry->len = truncated ? op->room : 0;
	entry->olen = truncated ? status->len - op->room : 0;
	entry->err = error_of(status->error);
	entry->prov_errno = -status->error;
	if (!entry->err_data_size)
		entry->err_data = NULL;
	entry->err_data_size = 0;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct kf_cq *cq = (struct kf_cq *)fid;
	struct kf_op **at = &cq->first;

	kf_enter(cq->watch.domain);
	while (*at && !(*at)->req.status.error)
		at = &(*at)->next;
	if (!*at)
		return kf_leave(cq->watch.domain, -FI_EAGAIN);
	write_error(*at, entry);
	remove_entry(cq, at);
	return kf_leave(cq->watch.domain, 1);
}

/* ---- Waiting ---- */

static bool has_news(void *arg)
{
	struct kf_cq *cq = arg;

	return cq->first || cq->overrun || __atomic_load_n(&cq->signalled, __ATOMIC_RELAXED);
}

static bool take_signal(struct kf_cq *cq)
{
	return __atomic_exchange_n(&cq->signalled, false, __ATOMIC_ACQUIRE);
}

int kf_cq_trywait(struct kf_cq *cq)
{
	int err = kf_watch_trywait(&cq->watch, has_news, cq);

	if (err)
		take_signal(cq);
	return err;
}

/* A threshold is only a hint, and the first entry ends the wait. */
static ssize_t cq_sreadfrom(struct fid_cq *fid, void *entries, size_t max, fi_addr_t *sources,
			    const void *threshold, int timeout_ms)
{
	struct kf_cq *cq = (struct kf_cq *)fid;
	ssize_t result = kf_watch_wait(&cq->watch, has_news, cq, timeout_ms);

	if (!result || result == -FI_ETIMEDOUT)
		result = take(cq, entries, max, sources, cq->entry_size);
	if (result == -FI_EAGAIN)
		take_signal(cq);
	return kf_leave(cq->watch.domain, result);
}

static ssize_t cq_sread(struct fid_cq *fid, void *entries, size_t max, const void *threshold,
			int timeout_ms)
{
	return cq_sreadfrom(fid, entries, max, NULL, threshold, timeout_ms);
}

/* It takes no lock, so that it also serves a domain that has none. */
static int cq_signal(struct fid_cq *fid)
{
	struct kf_cq *cq = (struct kf_cq *)fid;

	__atomic_store_n(&cq->signalled, true, __ATOMIC_SEQ_CST);
	return kf_watch_signal(&cq->watch);
}

/* ---- The object ---- */

static const char *cq_strerror(struct fid_cq *fid, int error, const void *data, char *buf,
			       size_t len)
{
	return kf_error_text(error_of(-error), buf, len);
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	return kf_wait_control(((struct kf_cq *)fid)->watch.fd, command, arg);
}

static int cq_close(struct fid *fid)
{
	struct kf_cq *cq = (struct kf_cq *)fid;
	struct kf_domain *domain = cq->watch.domain;
	int err;

	kf_enter(domain);
	err = kf_watch_close(&cq->watch);
	if (!err) {
		while (cq->first)
			remove_entry(cq, &cq->first);
		domain->users--;
		free(cq);
	}
	return (int)kf_leave(domain, err);
}

static struct fi_ops fid_ops = KF_FID_OPS(cq_close, KF_UNSUPPORTED, cq_control);

int kf_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
	       void *context)
{
	enum fi_cq_format format = attr && attr->format ? attr->format : FI_CQ_FORMAT_CONTEXT;
	struct kf_cq *cq;
	int err;

	if (!attr || format > FI_CQ_FORMAT_TAGGED || attr->flags & ~FI_AFFINITY)
		return kf_fail(-FI_EINVAL, "attr is NULL, or has an unknown format or flag");
	cq = calloc(1, sizeof(*cq));
	err = cq ? kf_watch_open(&cq->watch, (struct kf_domain *)domain, attr->wait_obj) :
		   -FI_ENOMEM;
	if (err) {
		free(cq);
		return err;
	}
	cq->ops = (struct fi_ops_cq){ .size = sizeof(cq->ops),
				      .read = formats[format].read,
				      .readfrom = cq_readfrom,
				      .readerr = cq_readerr,
				      .sread = cq_sread,
				      .sreadfrom = cq_sreadfrom,
				      .signal = cq_signal,
				      .strerror = cq_strerror };
	cq->fid = (struct fid_cq){ { FI_CLASS_CQ, context, &fid_ops }, &cq->ops };
	cq->end = &cq->first;
	cq->entry_size = formats[format].size;
	kf_domain_use(cq->watch.domain, 1);
	*out = &cq->fid;
	return 0;
}
