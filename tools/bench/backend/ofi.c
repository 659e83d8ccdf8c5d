/* SPDX-License-Identifier: MIT */
/* Setting up and taking down, on libfabric's shm provider or the one in FI_PROVIDER. */
#include <stdio.h>
#include <string.h>

#include "../net.h"
#include "twin.h"

void net_fail(ssize_t error)
{
	errx(EXIT_FAILURE, "libfabric: %s", fi_strerror((int)-error));
}

void read_failure(struct net *net)
{
	/* A newer library than these headers may write a longer entry. */
	struct fi_cq_err_entry entry[2] = { 0 };
	net_req *req;

	must(fi_cq_readerr(net->cq, entry, 0));
	if (entry->err != FI_ENOMSG)
		net_fail(-entry->err);
	req = entry->op_context;
	req->missed = true;
	req->awaited = 0;
}

static const char *provider(void)
{
	return getenv("FI_PROVIDER") ?: "shm";
}

static struct fi_info *find_provider(enum net_mode mode, unsigned uses)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	if (!hints)
		net_fail(-FI_ENOMEM);
	hints->caps = FI_TAGGED | (uses & NET_USE_MULTI ? FI_MSG | FI_MULTI_RECV : 0) |
		      (uses & (NET_USE_RMA_HEAP | NET_USE_RMA_ALLOCATED) ? FI_RMA | FI_ATOMIC : 0);
	hints->mode = FI_CONTEXT;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR;
	hints->domain_attr->threading =
		net_mode_has_locks(mode) ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup(provider());
	must(fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints,
			&info));
	fi_freeinfo(hints);
	return info;
}

static void open_endpoint(struct net *net, struct fi_info *info)
{
	struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_MSG, .size = 2048 };
	struct fi_av_attr av = { .type = FI_AV_TABLE };
	size_t min_free = 1;

	net->inject_len = info->tx_attr->inject_size;
	net->by_address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
	must(fi_fabric(info->fabric_attr, &net->fabric, NULL));
	must(fi_domain(net->fabric, info, &net->domain, NULL));
	must(fi_cq_open(net->domain, &cq, &net->cq, NULL));
	must(fi_av_open(net->domain, &av, &net->av, NULL));
	must(fi_endpoint(net->domain, info, &net->ep, NULL));
	must(fi_ep_bind(net->ep, &net->cq->fid, FI_TRANSMIT | FI_RECV));
	must(fi_ep_bind(net->ep, &net->av->fid, 0));
	must(fi_setopt(&net->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &min_free,
		       sizeof(min_free)));
	must(fi_enable(net->ep));
}

void net_open(struct net sides[2], enum net_mode mode, unsigned uses)
{
	char mine[256] = "", theirs[sizeof(mine)];
	size_t len = sizeof(mine);
	struct net *net = &sides[0];
	struct fi_info *info;

	if (net_mode_has_threads(mode))
		errx(EXIT_UNSUPPORTED, "the libfabric back end runs only as two processes");
	net->rank = twin_start();
	net->ranks = 2;
	info = find_provider(mode, uses);
	open_endpoint(net, info);
	fi_freeinfo(info);
	must(fi_getname(&net->ep->fid, mine, &len));
	twin_swap(mine, theirs, sizeof(mine));
	if (fi_av_insert(net->av, theirs, 1, &net->peer, 0, NULL) != 1)
		net_fail(-FI_EADDRNOTAVAIL);
}

void net_close(struct net sides[2], enum net_mode mode)
{
	twin_meet();
	must(fi_close(&sides->ep->fid));
	must(fi_close(&sides->av->fid));
	must(fi_close(&sides->cq->fid));
	must(fi_close(&sides->domain->fid));
	must(fi_close(&sides->fabric->fid));
	twin_finish();
}

const char *net_library(void)
{
	static char text[64];

	snprintf(text, sizeof(text), "libfabric %u.%u %s", FI_MAJOR(fi_version()),
		 FI_MINOR(fi_version()), provider());
	return text;
}

/* libfabric has no allocator of its own. */
void *net_alloc(struct net *net, size_t len)
{
	return data_alloc(len);
}

void net_free(struct net *net, void *ptr)
{
	free(ptr);
}

void net_window_open(struct net *net, struct net_window *window, void *heap, size_t len)
{
	struct fi_rma_iov mine;

	window->allocated = heap ? NULL : net_alloc(net, len);
	window->base = heap ?: window->allocated;
	must(fi_mr_reg(net->domain, window->base, len, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0,
		       &window->mr, NULL));
	mine = (struct fi_rma_iov){ net->by_address ? (uintptr_t)window->base : 0, len,
				    fi_mr_key(window->mr) };
	net_swap(net, &mine, &window->remote, sizeof(mine));
}

void net_window_close(struct net *net, struct net_window *window)
{
	must(fi_close(&window->mr->fid));
	net_free(net, window->allocated);
}

void net_shape_iov(struct net_shape *shape, const struct iovec iov[NET_IOV_PIECES])
{
	memcpy(shape->iov, iov, sizeof(shape->iov));
}

void net_shape_free(struct net_shape *shape)
{
}
