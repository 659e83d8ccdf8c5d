// SPDX-License-Identifier: MIT
/*
 * Opens the adapter, and hears its events.
 *
 * librdmacm has one context for the whole process, and keeps it for good. An endpoint opens its
 * own, so that its events are its own and a forked child can be rid of it.
 */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "transport/verbs/verbs.h"
#include "util/fd.h"

#define FIRST_LINKS 4

/* Follows kc_fd_begin(). If it fails the descriptor is closed, and its library must not be told. */
static bool adopt(int *fd)
{
	int adopted = kc_fd_end(fd ? *fd : -1);

	if (fd)
		*fd = adopted;
	return fd && adopted >= 0;
}

static int watch(struct kc_verbs *verbs, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = -1 };

	if (fcntl(fd, F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(verbs->transport.config.epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return kc_fail_errno("watch an RDMA adapter");
	return 0;
}

static void unwatch(struct kc_verbs *verbs, int fd)
{
	epoll_ctl(verbs->transport.config.epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	kc_fd_forget(fd);
}

/* Before libibverbs is first called, since it prints a warning about a low limit. */
static int check_memlock(const struct kc_verbs *verbs)
{
	struct rlimit limit;

	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur <= 64 * KC_KIB)
		return kc_verbs_fail_to_pin(verbs->transport.config.settings->verbs.pool);
	return 0;
}

static int open_events(struct kc_verbs *verbs)
{
	kc_fd_begin();
	verbs->events = rdma_create_event_channel();
	if (adopt(verbs->events ? &verbs->events->fd : NULL))
		return watch(verbs, verbs->events->fd);
	if (errno == ENODEV)
		return kc_fail(-ENODEV, "there is no RDMA adapter, or rdma_ucm is not loaded");
	return kc_fail_errno("open the RDMA connection manager");
}

static int open_context(struct kc_verbs *verbs)
{
	struct kc_verbs_adapter *adapter = &verbs->adapter;

	kc_fd_begin();
	adapter->context = ibv_open_device(verbs->listener->verbs->device);
	if (!adopt(adapter->context ? &adapter->context->cmd_fd : NULL))
		return kc_fail_errno("open the RDMA adapter");
	kc_fd_begin();
	if (!adopt(&adapter->context->async_fd))
		return kc_fail_errno("open the RDMA adapter");
	kc_fd_begin();
	adapter->channel = ibv_create_comp_channel(adapter->context);
	if (!adopt(adapter->channel ? &adapter->channel->fd : NULL))
		return kc_fail_errno("create a completion channel");
	adapter->pd = ibv_alloc_pd(adapter->context);
	if (!adapter->pd)
		return kc_fail_errno("allocate a protection domain");
	return watch(verbs, adapter->context->async_fd) ?: watch(verbs, adapter->channel->fd);
}

static void fit_settings(struct kc_verbs *verbs)
{
	const struct kc_verbs_settings *settings = &verbs->transport.config.settings->verbs;
	struct kc_verbs_adapter *adapter = &verbs->adapter;
	size_t depth_max = kc_min(adapter->limits.max_qp_wr,
				  kc_max(adapter->limits.max_cqe / 64, KC_VERBS_DEPTH_MIN));

	adapter->depth = kc_min(settings->send_depth, depth_max);
	adapter->inline_len = kc_min(settings->inline_max, KC_VERBS_INLINE_MAX);
	/* Before Linux 5.12, a fork could part a process from its registered pages. */
	adapter->can_lend = ibv_is_fork_initialized() == IBV_FORK_UNNEEDED;
}

/* When a link fails every request completes, signalled or not. */
static size_t completions_for(const struct kc_verbs *verbs, size_t links)
{
	return verbs->pool.slot_count + links * verbs->adapter.depth;
}

static int open_cq(struct kc_verbs *verbs)
{
	struct kc_verbs_adapter *adapter = &verbs->adapter;
	size_t size = kc_min(completions_for(verbs, FIRST_LINKS), adapter->limits.max_cqe);

	adapter->cq = ibv_create_cq(adapter->context, (int)size, NULL, adapter->channel, 0);
	return adapter->cq ? 0 : kc_fail_errno("create a completion queue");
}

int kc_verbs_adapter_open(struct kc_verbs *verbs)
{
	int err = check_memlock(verbs);

	if (!err)
		err = open_events(verbs);
	if (!err)
		err = kc_verbs_choose_port(verbs);
	if (!err)
		err = open_context(verbs);
	if (err)
		return err;
	fit_settings(verbs);
	return kc_verbs_pool_open(verbs) ?: open_cq(verbs);
}

void kc_verbs_adapter_close(struct kc_verbs *verbs)
{
	struct kc_verbs_adapter *adapter = &verbs->adapter;

	if (verbs->listener)
		rdma_destroy_id(verbs->listener);
	if (verbs->events) {
		unwatch(verbs, verbs->events->fd);
		rdma_destroy_event_channel(verbs->events);
	}
	if (adapter->cq)
		ibv_destroy_cq(adapter->cq);
	kc_verbs_pool_close(verbs);
	if (adapter->pd)
		ibv_dealloc_pd(adapter->pd);
	if (adapter->channel) {
		unwatch(verbs, adapter->channel->fd);
		ibv_destroy_comp_channel(adapter->channel);
	}
	if (adapter->context) {
		unwatch(verbs, adapter->context->async_fd);
		kc_fd_forget(adapter->context->cmd_fd);
		ibv_close_device(adapter->context);
	}
}

int kc_verbs_adapter_grow(struct kc_verbs *verbs)
{
	struct kc_verbs_adapter *adapter = &verbs->adapter;
	size_t needed = completions_for(verbs, HASH_COUNT(verbs->by_number) + 1);
	size_t most = adapter->limits.max_cqe;

	if (verbs->broken)
		return EIO;
	if (needed <= (size_t)adapter->cq->cqe)
		return 0;
	return needed > most ? ENOSPC : ibv_resize_cq(adapter->cq, (int)kc_min(2 * needed, most));
}

void kc_verbs_adapter_hush(struct kc_verbs *verbs)
{
	struct ibv_cq *cq;
	void *unused;

	while (!ibv_get_cq_event(verbs->adapter.channel, &cq, &unused)) {
		ibv_ack_cq_events(cq, 1);
		kc_verbs_upcall(verbs, stirred);
	}
}

static void on_event(struct kc_verbs *verbs, const struct ibv_async_event *event)
{
	const char *what = ibv_event_type_str(event->event_type);
	struct kc_verbs_link *link;

	switch (event->event_type) {
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		link = event->element.qp->qp_context;
		link->drained = true;
		kc_verbs_reap_all(verbs); /* a failed request tells the cause */
		kc_verbs_link_fail(link, "the adapter broke the connection off");
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		kc_verbs_link_fail(event->element.qp->qp_context, "the adapter reports: %s", what);
		break;
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_DEVICE_FATAL:
		kc_verbs_break(verbs, what);
		break;
	default: /* a port that is down may be back before any link gives up */
		break;
	}
}

void kc_verbs_adapter_hear(struct kc_verbs *verbs)
{
	struct ibv_async_event event;

	while (!ibv_get_async_event(verbs->adapter.context, &event)) {
		on_event(verbs, &event);
		ibv_ack_async_event(&event);
	}
}

void kc_verbs_break(struct kc_verbs *verbs, const char *what)
{
	struct kc_verbs_link *link;

	/* A removed adapter's descriptors stay readable for ever. */
	epoll_ctl(verbs->transport.config.epoll_fd, EPOLL_CTL_DEL, verbs->adapter.context->async_fd,
		  NULL);
	epoll_ctl(verbs->transport.config.epoll_fd, EPOLL_CTL_DEL, verbs->adapter.channel->fd,
		  NULL);
	verbs->broken = true;
	kc_list_for_each(link, &verbs->links, node)
		kc_verbs_link_fail(link, "this node's adapter has failed: %s", what);
}
