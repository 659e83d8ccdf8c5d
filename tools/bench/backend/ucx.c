/* SPDX-License-Identifier: MIT */
/* Setting up and taking down, on UCX's shared-memory transports. */
#include <stdio.h>
#include <string.h>

#include "../net.h"
#include "twin.h"

/* Room for a worker's address or a packed key. */
struct parcel {
	uint64_t base;
	char bytes[2048];
};

void net_fail(ucs_status_t status)
{
	errx(EXIT_FAILURE, "UCX: %s", ucs_status_string(status));
}

static void wrap(struct parcel *parcel, const void *bytes, size_t len)
{
	if (len > sizeof(parcel->bytes))
		errx(EXIT_FAILURE, "UCX has an address or key of %zu bytes, which is too long",
		     len);
	memcpy(parcel->bytes, bytes, len);
}

static void open_worker(struct net *net, enum net_mode mode, unsigned uses, struct parcel *address)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_TAG };
	ucp_worker_params_t worker = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode =
			net_mode_has_locks(mode) ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE,
	};
	ucp_context_attr_t context = { .field_mask = UCP_ATTR_FIELD_REQUEST_SIZE };
	ucp_worker_attr_t attr = { .field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE |
						 UCP_WORKER_ATTR_FIELD_ADDRESS };
	ucp_config_t *config;

	if (uses & NET_USE_AM)
		params.features |= UCP_FEATURE_AM;
	if (uses & (NET_USE_RMA_ALLOCATED | NET_USE_RMA_HEAP))
		params.features |= UCP_FEATURE_RMA | UCP_FEATURE_AMO64;
	must(ucp_config_read(NULL, NULL, &config));
	/* Given cma, UCX makes system calls for gets and long puts even on mapped memory. */
	if (uses == NET_USE_RMA_ALLOCATED)
		must(ucp_config_modify(config, "TLS", "self,mm"));
	else if (!getenv("UCX_TLS"))
		must(ucp_config_modify(config, "TLS", "self,sm"));
	must(ucp_init(&params, config, &net->context));
	ucp_config_release(config);
	must(ucp_context_query(net->context, &context));
	if (context.request_size > REQUEST_ROOM)
		errx(EXIT_FAILURE, "REQUEST_ROOM must be %zu for this UCX", context.request_size);
	must(ucp_worker_create(net->context, &worker, &net->worker));
	must(ucp_worker_query(net->worker, &attr));
	if (attr.thread_mode < worker.thread_mode)
		errx(EXIT_UNSUPPORTED, "this UCX was built without thread safety");
	wrap(address, attr.address, attr.address_length);
	ucp_worker_release_address(net->worker, attr.address);
}

static void connect_to(struct net *net, int rank, const struct parcel *address)
{
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
		.address = (const ucp_address_t *)address->bytes,
	};

	net->rank = rank;
	net->ranks = 2;
	must(ucp_ep_create(net->worker, &params, &net->ep));
}

void net_open(struct net sides[2], enum net_mode mode, unsigned uses)
{
	int rank = net_mode_has_threads(mode) ? 0 : twin_start();
	struct parcel mine = { 0 }, theirs = { 0 };

	open_worker(&sides[0], mode, uses, &mine);
	if (mode == NET_SHARED) {
		connect_to(&sides[0], 0, &mine);
		sides[1] = sides[0];
		sides[1].rank = 1;
		return;
	}
	if (mode == NET_CLONES) {
		open_worker(&sides[1], mode, uses, &theirs);
		connect_to(&sides[1], 1, &mine);
	} else {
		twin_swap(&mine, &theirs, sizeof(mine));
	}
	connect_to(&sides[0], rank, &theirs);
}

void net_close(struct net sides[2], enum net_mode mode)
{
	if (!net_mode_has_threads(mode))
		twin_meet();
	for (int i = 0; i < (mode == NET_CLONES ? 2 : 1); i++) {
		ucp_worker_destroy(sides[i].worker);
		ucp_cleanup(sides[i].context);
	}
	twin_finish();
}

const char *net_library(void)
{
	static char text[64];

	snprintf(text, sizeof(text), "UCX %s", ucp_get_version_string());
	return text;
}

/* Registers heap, or allocates if it is NULL. Returns the memory. */
static void *map(struct net *net, void *heap, size_t len, ucp_mem_h *memh)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
			      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.address = heap,
		.length = len,
		.flags = heap ? 0 : UCP_MEM_MAP_ALLOCATE,
	};
	ucp_mem_attr_t attr = { .field_mask = UCP_MEM_ATTR_FIELD_ADDRESS };

	must(ucp_mem_map(net->context, &params, memh));
	must(ucp_mem_query(*memh, &attr));
	return heap ? heap : attr.address;
}

static size_t find_block(const struct net *net, const void *ptr)
{
	for (size_t i = 0; i < ARRAY_SIZE(net->blocks); i++)
		if (net->blocks[i].ptr == ptr)
			return i;
	errx(EXIT_FAILURE, "a workload holds more blocks than the UCX back end tracks");
}

void *net_alloc(struct net *net, size_t len)
{
	size_t i = find_block(net, NULL);

	net->blocks[i].ptr = map(net, NULL, len, &net->blocks[i].memh);
	return net->blocks[i].ptr;
}

void net_free(struct net *net, void *ptr)
{
	size_t i = find_block(net, ptr);

	must(ucp_mem_unmap(net->context, net->blocks[i].memh));
	net->blocks[i].ptr = NULL;
}

void net_shape_iov(struct net_shape *shape, const struct iovec iov[NET_IOV_PIECES])
{
	for (int i = 0; i < NET_IOV_PIECES; i++)
		shape->iov[i] = (ucp_dt_iov_t){ iov[i].iov_base, iov[i].iov_len };
}

void net_shape_free(struct net_shape *shape)
{
}

static ucs_status_t handle_am(void *inbox, const void *header, size_t header_len, void *payload,
			      size_t len, const ucp_am_recv_param_t *param)
{
	inbox_deliver(inbox, payload, len);
	return UCS_OK;
}

void net_am_listen(struct net *net, struct inbox *inbox)
{
	ucp_am_handler_param_t param = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
			      UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.id = NET_AM_ID,
		.cb = handle_am,
		.arg = inbox,
	};

	must(ucp_worker_set_am_recv_handler(net->worker, &param));
}

void net_window_open(struct net *net, struct net_window *window, void *heap, size_t len)
{
	struct parcel mine = { 0 }, theirs;
	size_t key_len;
	void *key;

	window->base = map(net, heap, len, &window->memh);
	must(ucp_rkey_pack(net->context, window->memh, &key, &key_len));
	mine.base = (uintptr_t)window->base;
	wrap(&mine, key, key_len);
	ucp_rkey_buffer_release(key);
	net_swap(net, &mine, &theirs, sizeof(mine));
	window->remote = theirs.base;
	must(ucp_ep_rkey_unpack(net->ep, theirs.bytes, &window->rkey));
}

void net_window_close(struct net *net, struct net_window *window)
{
	ucp_rkey_destroy(window->rkey);
	must(ucp_mem_unmap(net->context, window->memh));
}
