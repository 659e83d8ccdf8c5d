/* SPDX-License-Identifier: MIT */
/* Setting up and taking down, on kcomm. */
#include <stdio.h>
#include <string.h>

#include "../net.h"

void net_fail(void)
{
	errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

static void count_completion(struct kcomm_ep *ep, const struct kcomm_event *event)
{
	struct net *net = event->context;

	must(event->status.error);
	net->handled++;
}

static void set_up_side(struct net *net, int rank, int ranks, int peer)
{
	net->rank = rank;
	net->ranks = ranks;
	net->peer = peer;
	net->world = kcomm_world(net->ep);
	for (size_t i = 0; i < ARRAY_SIZE(net->notices); i++)
		net->notices[i] = (struct kcomm_op){
			.opcode = KCOMM_OP_RECV, .peer = peer, .tag = TAG_DATA, .context = net
		};
	must(kcomm_cq_create(net->ep, &net->notices[NET_BY_QUEUE].cq));
	must(kcomm_counter_create(net->ep, &net->notices[NET_BY_COUNTER].counter));
	net->notices[NET_BY_HANDLER].handler = count_completion;
}

/* Returns the index by which ep knows other. */
static int introduce(struct kcomm_ep *ep, struct kcomm_ep *other)
{
	uint8_t address[KCOMM_ADDRESS_LEN];

	if (ep == other)
		return 0;
	must(kcomm_address(other, address));
	return must(kcomm_peer_add(ep, address));
}

void net_open(struct net sides[2], enum net_mode mode, unsigned uses)
{
	struct kcomm_attr attr = {
		.size = sizeof(attr),
		.flags = net_mode_has_locks(mode) ? KCOMM_THREAD_SAFE : 0,
	};
	struct kcomm_ep *ep;

	must(kcomm_init(&attr, &ep));
	sides[0].ep = sides[1].ep = ep;
	if (!net_mode_has_threads(mode)) {
		set_up_side(&sides[0], kcomm_rank(ep), kcomm_size(ep), !kcomm_rank(ep));
		return;
	}
	if (kcomm_size(ep) != 1)
		errx(EXIT_FAILURE, "this mode runs both sides in one process: use no launcher");
	if (mode == NET_CLONES)
		must(kcomm_clone(ep, &attr, &sides[1].ep));
	for (int i = 0; i < 2; i++)
		set_up_side(&sides[i], i, 2, introduce(sides[i].ep, sides[!i].ep));
}

void net_close(struct net sides[2], enum net_mode mode)
{
	if (mode == NET_CLONES)
		must(kcomm_finalize(sides[1].ep));
	must(kcomm_finalize(sides[0].ep));
}

const char *net_library(void)
{
	static char text[64];

	snprintf(text, sizeof(text), "kcomm %s", kcomm_version());
	return text;
}

void *net_alloc(struct net *net, size_t len)
{
	void *ptr;

	must(kcomm_alloc(net->ep, len, &ptr));
	return ptr;
}

void net_free(struct net *net, void *ptr)
{
	must(kcomm_free(net->ep, ptr));
}

void net_shape_iov(struct net_shape *shape, const struct iovec iov[NET_IOV_PIECES])
{
	memcpy(shape->iov, iov, sizeof(shape->iov));
	shape->op = (struct kcomm_op){ .iov = shape->iov, .len = NET_IOV_PIECES };
}

void net_shape_tile(struct net_shape *shape, const struct net_tile *tile)
{
	shape->tile = (struct kcomm_tile){ .size = sizeof(double), .dims = 2 };
	for (int i = 0; i < 2; i++) {
		shape->tile.count[i] = tile->count[i];
		shape->tile.stride[i] = (ptrdiff_t)(tile->stride[i] * sizeof(double));
	}
	shape->op = (struct kcomm_op){ .buf = tile->first, .tile = &shape->tile };
}

void net_shape_free(struct net_shape *shape)
{
}

static void handle_am(struct kcomm_ep *ep, const struct kcomm_am *am, void *inbox)
{
	inbox_deliver(inbox, am->payload, am->len);
}

void net_am_listen(struct net *net, struct inbox *inbox)
{
	must(kcomm_am_register(net->ep, NET_AM_ID, handle_am, inbox));
}

void net_window_open(struct net *net, struct net_window *window, void *heap, size_t len)
{
	struct kcomm_key mine;

	window->allocated = !heap;
	window->base = heap ? heap : net_alloc(net, len);
	must(kcomm_mr_register(net->ep, window->base, len, KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE,
			       &window->mr));
	must(kcomm_mr_key(window->mr, &mine));
	net_swap(net, &mine, &window->key, sizeof(mine));
}

void net_window_close(struct net *net, struct net_window *window)
{
	must(kcomm_mr_deregister(window->mr));
	if (window->allocated)
		net_free(net, window->base);
}
