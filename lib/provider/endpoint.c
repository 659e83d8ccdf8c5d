// SPDX-License-Identifier: MIT
/* Endpoints: opening, binding, options and closing. */
#include <inttypes.h>
#include <stdlib.h>

#include "transfer.h"

#define MIN_MULTI_RECV KCOMM_EAGER_LEN /* the default */

int kf_fail_flags(uint64_t unknown)
{
	return kf_fail(-FI_EBADFLAGS, "this call does not take the flags %#" PRIx64, unknown);
}

int kf_fail_iov(size_t count)
{
	return kf_fail(-FI_EINVAL, "a vector has %zu entries; the most is %d", count, KF_IOV_MAX);
}

/* ---- Binding ---- */

/* The flag that binds each sink to a queue, and to a counter. */
static const struct {
	uint64_t cq;
	uint64_t counter;
} bindings[KF_SINKS] = {
	[KF_SEND] = { FI_TRANSMIT, FI_SEND }, [KF_RECV] = { FI_RECV, FI_RECV },
	[KF_READ] = { FI_TRANSMIT, FI_READ }, [KF_WRITE] = { FI_TRANSMIT, FI_WRITE },
	[KF_COLLECTIVE] = { FI_TRANSMIT, 0 }, [KF_NOTICE] = { FI_RECV, 0 },
};

static int watch_for(struct kf_ep *ep, struct kf_watch *watch)
{
	if (watch->domain != ep->domain)
		return kf_fail(-FI_EDOMAIN, "the queue or counter is another domain's");
	return kf_watch_add(watch, ep);
}

static int bind_cq(struct kf_ep *ep, struct kf_cq *cq, uint64_t flags)
{
	int err = kf_check(flags, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION, 0);

	if (!err && !(flags & (FI_TRANSMIT | FI_RECV)))
		err = kf_fail(-FI_EBADFLAGS, "a queue is bound with FI_TRANSMIT, FI_RECV or both");
	for (int i = 0; i < KF_SINKS && !err; i++)
		if (flags & bindings[i].cq && ep->sinks[i].cq)
			err = kf_fail(-FI_EINVAL, "the endpoint has a queue for that already");
	if (!err)
		err = watch_for(ep, &cq->watch);
	for (int i = 0; i < KF_SINKS && !err; i++) {
		if (!(flags & bindings[i].cq))
			continue;
		ep->sinks[i].cq = cq;
		ep->sinks[i].implied = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	}
	return err;
}

static int bind_counter(struct kf_ep *ep, struct kf_counter *counter, uint64_t flags)
{
	int err = kf_check(flags, FI_SEND | FI_RECV | FI_READ | FI_WRITE, 0);

	for (int i = 0; i < KF_SINKS && !err; i++)
		if (flags & bindings[i].counter && ep->sinks[i].counter)
			err = kf_fail(-FI_EINVAL, "the endpoint has a counter for that already");
	if (!err && flags)
		err = watch_for(ep, &counter->watch);
	for (int i = 0; i < KF_SINKS && !err; i++)
		if (flags & bindings[i].counter)
			ep->sinks[i].counter = counter;
	return err;
}

static int bind_to(struct kf_ep *ep, struct fid *other, uint64_t flags)
{
	switch (other->fclass) {
	case FI_CLASS_AV:
		if (((struct kf_av *)other)->domain != ep->domain)
			return kf_fail(-FI_EDOMAIN, "the address vector is another domain's");
		return kf_av_bind((struct kf_av *)other, ep);
	case FI_CLASS_CQ:
		return bind_cq(ep, (struct kf_cq *)other, flags);
	case FI_CLASS_CNTR:
		return bind_counter(ep, (struct kf_counter *)other, flags);
	case FI_CLASS_EQ:
		if (ep->eq)
			return kf_fail(-FI_EINVAL, "the endpoint has an event queue already");
		ep->eq = (struct kf_eq *)other;
		kf_eq_use(ep->eq, 1);
		return 0;
	default:
		return kf_fail(-FI_EINVAL, "only vectors, queues and counters can be bound");
	}
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct kf_ep *ep = (struct kf_ep *)fid;

	kf_enter(ep->domain);
	return (int)kf_leave(ep->domain, bind_to(ep, other, flags));
}

/* ---- Control ---- */

static int enable(struct kf_ep *ep)
{
	bool notified = ep->caps & FI_RMA && ep->sinks[KF_NOTICE].cq;
	int err;

	if (!ep->av)
		return kf_fail(-FI_ENOAV, "bind an address vector before fi_enable()");
	err = notified && !ep->enabled ? kf_notices_await(ep) : 0;
	ep->enabled = !err;
	return err;
}

static int default_flags(struct kf_ep *ep, bool set, uint64_t *flags)
{
	uint64_t way = *flags & (FI_TRANSMIT | FI_RECV);
	uint64_t *defaults = way == FI_RECV ? &ep->rx_flags : &ep->tx_flags;
	int err;

	if (way != FI_TRANSMIT && way != FI_RECV)
		return kf_fail(-FI_EINVAL, "the flags need one of FI_TRANSMIT and FI_RECV");
	if (!set) {
		*flags = *defaults;
		return 0;
	}
	err = kf_check(*flags & ~way, way == FI_RECV ? KF_RX_DEFAULTS : KF_TX_DEFAULTS, 0);
	if (!err)
		*defaults = *flags & ~way;
	return err;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct kf_ep *ep = (struct kf_ep *)fid;
	int err = -FI_ENOSYS;

	kf_enter(ep->domain);
	if (command == FI_ENABLE)
		err = enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		err = default_flags(ep, command == FI_SETOPSFLAG, arg);
	return (int)kf_leave(ep->domain, err);
}

static ssize_t ep_cancel(struct fid *fid, void *context)
{
	struct kf_ep *ep = (struct kf_ep *)fid;

	kf_enter(ep->domain);
	return kf_leave(ep->domain, kf_ops_cancel(ep, context));
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *len)
{
	size_t *min_free = &((struct kf_ep *)fid)->recv.min_free;

	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	return kf_copy_out(value, len, min_free, sizeof(*min_free)) ? 0 : -FI_ETOOSMALL;
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t len)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (len != sizeof(size_t))
		return kf_fail(-FI_EINVAL, "FI_OPT_MIN_MULTI_RECV is a size_t");
	memcpy(&((struct kf_ep *)fid)->recv.min_free, value, len);
	return 0;
}

static int ep_getname(struct fid *fid, void *address, size_t *len)
{
	const struct kf_ep *ep = (struct kf_ep *)fid;

	return kf_copy_out(address, len, ep->address, sizeof(ep->address)) ? 0 : -FI_ETOOSMALL;
}

static ssize_t ep_size_left(struct fid_ep *fid)
{
	return KF_QUEUE_SIZE;
}

/* ---- Opening and closing ---- */

static void log_counters(struct kf_ep *ep)
{
	const char *name;
	uint64_t value;

	for (size_t i = 0; (name = kcomm_stat_name(i)); i++)
		if (!kcomm_stat(ep->core, name, &value) && value)
			FI_INFO(&kf_provider, FI_LOG_EP_CTRL, "%s %" PRIu64 "\n", name, value);
}

static void destroy(struct kf_ep *ep)
{
	for (int i = 0; i < KF_SINKS; i++) {
		if (ep->sinks[i].cq)
			kf_watch_remove(&ep->sinks[i].cq->watch, ep);
		if (ep->sinks[i].counter)
			kf_watch_remove(&ep->sinks[i].counter->watch, ep);
	}
	kf_watch_remove(&ep->domain->all, ep);
	if (ep->av)
		LIST_REMOVE(ep, of_av);
	if (ep->eq)
		kf_eq_use(ep->eq, -1);
	kf_regions_forget(ep);
	kf_ops_abandon(ep);
	ep->domain->users--;
	free(ep->peers);
	free(ep->links);
	free(ep);
}

static int ep_close(struct fid *fid)
{
	struct kf_ep *ep = (struct kf_ep *)fid;
	struct kf_domain *domain = ep->domain;

	kf_enter(domain);
	if (!LIST_EMPTY(&ep->groups))
		return (int)kf_leave(domain,
				     kf_fail(-FI_EBUSY, "the endpoint is still in a group"));
	log_counters(ep);
	destroy(ep);
	return (int)kf_leave(domain, 0);
}

static struct fi_ops fid_ops = KF_FID_OPS(ep_close, ep_bind, ep_control);

static struct fi_ops_ep ep_ops = {
	.size = sizeof(ep_ops),
	.cancel = ep_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = KF_UNSUPPORTED,
	.rx_ctx = KF_UNSUPPORTED,
	.rx_size_left = ep_size_left,
	.tx_size_left = ep_size_left,
};

static struct fi_ops_cm cm_ops = {
	.size = sizeof(cm_ops),
	.setname = KF_UNSUPPORTED,
	.getname = ep_getname,
	.getpeer = KF_UNSUPPORTED,
	.connect = KF_UNSUPPORTED,
	.listen = KF_UNSUPPORTED,
	.accept = KF_UNSUPPORTED,
	.reject = KF_UNSUPPORTED,
	.shutdown = KF_UNSUPPORTED,
	.join = kf_join,
};

/* A wrong setting or a shortage is no reason to go without the network. */
static bool has_remedy(int err)
{
	return err == -EINVAL || err == -ENOMEM || err == -ENOBUFS || err == -EMFILE ||
	       err == -ENFILE;
}

/* MPI asks for remote peers even on one node, which may have no network, or be allowed none. */
static int open_core(struct kf_ep *ep)
{
	bool local = (ep->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM)) == FI_LOCAL_COMM;
	struct kcomm_attr attr = { .size = sizeof(attr),
				   .flags = local ? 0 : KCOMM_NETWORK,
				   .context = ep,
				   .on_peer = kf_av_on_peer };
	int err = kcomm_open(&attr, &ep->core);

	if (err && !has_remedy(err) && !local) {
		kf_fail(err, "only this node can be reached: %s", kcomm_last_error());
		attr.flags = 0;
		err = kcomm_open(&attr, &ep->core);
	}
	return err ? kf_fail_core(err) : 0;
}

static int set_up(struct kf_ep *ep)
{
	int err = kcomm_cq_create(ep->core, &ep->events);

	ep->domain->users++;
	if (!err)
		err = kcomm_address(ep->core, ep->address);
	if (!err)
		err = kf_order_open(ep);
	if (err)
		return kf_fail_core(err);
	ep->send = (struct kcomm_op){ .opcode = KCOMM_OP_SEND };
	ep->recv = (struct kcomm_op){ .opcode = KCOMM_OP_RECV,
				      .cq = ep->events,
				      .min_free = MIN_MULTI_RECV };
	ep->access = (struct kcomm_op){ .cq = ep->events, .channel = KF_NOTICES };
	return kf_regions_expose(ep) ?: kf_watch_add(&ep->domain->all, ep);
}

int kf_ep_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context)
{
	struct kf_domain *domain = (struct kf_domain *)fid;
	struct kf_ep *ep;
	int err;

	if (!info || !info->tx_attr || !info->rx_attr || !info->ep_attr ||
	    info->ep_attr->type != FI_EP_RDM)
		return kf_fail(-FI_EINVAL, "an endpoint needs the info that fi_getinfo() gave");
	ep = malloc(sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	*ep = (struct kf_ep){ .fid = { .fid = { FI_CLASS_EP, context, &fid_ops },
				       .ops = &ep_ops,
				       .cm = &cm_ops,
				       .msg = &kf_msg_ops,
				       .rma = &kf_rma_ops,
				       .tagged = &kf_tagged_ops,
				       .atomic = &kf_atomic_ops,
				       .collective = &kf_collective_ops },
			      .domain = domain,
			      .caps = info->caps,
			      .order = info->tx_attr->msg_order,
			      .tx_flags = info->tx_attr->op_flags & KF_TX_DEFAULTS,
			      .rx_flags = info->rx_attr->op_flags & KF_RX_DEFAULTS };
	err = open_core(ep);
	if (err) {
		free(ep);
		return err;
	}
	kf_enter(domain);
	err = set_up(ep);
	if (err)
		destroy(ep);
	else
		*out = &ep->fid;
	return (int)kf_leave(domain, err);
}
