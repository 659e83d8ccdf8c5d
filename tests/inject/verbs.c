// SPDX-License-Identifier: MIT
/* The verbs plug-in, in the library's own scenarios. It needs an adapter. */
#include <rdma/rdma_cma.h>

#include "calls.h"

#define NO_MEMORY FAILS(ENOMEM, .flags = SHORTAGE)
#define NO_DESCRIPTOR FAILS(EMFILE, .flags = SHORTAGE)

/* Posts are inline functions, which call through the context. */
static long divert_posts(const long *args, long result, const void *place)
{
	struct ibv_context_ops *ops = result ? &((struct ibv_context *)result)->ops : NULL;

	if (ops) {
		ops->post_send = wrapper_around("post_send", ops->post_send);
		ops->post_srq_recv = wrapper_around("post_srq_recv", ops->post_srq_recv);
	}
	return result;
}

/* A call from a peer comes with an id, which the plug-in has to destroy. */
static long note_caller(const long *args, long result, const void *place)
{
	const struct rdma_cm_event *event = (int)result ? NULL : *(void **)args[1];

	if (event && event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		ledger_add(event->id, 0, place);
	return result;
}

/* Later there is always room, for a receive that has only just been used. */
static bool is_opening(const long *args)
{
	return !ep;
}

CALL(ibv_open_device, NOTHING, ALLOCATES, .after = divert_posts, NO_DESCRIPTOR);
CALL(ibv_close_device, THE_ERROR, FREES);
CALL(ibv_query_device, THE_ERROR, NO_MEMORY);
CALL(ibv_alloc_pd, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_dealloc_pd, THE_ERROR, FREES);
CALL(ibv_reg_mr, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_reg_mr_iova2, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_dereg_mr, THE_ERROR, FREES);
CALL(ibv_create_comp_channel, NOTHING, ALLOCATES, NO_DESCRIPTOR);
CALL(ibv_destroy_comp_channel, THE_ERROR, FREES);
CALL(ibv_create_cq, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_resize_cq, THE_ERROR, NO_MEMORY);
CALL(ibv_destroy_cq, THE_ERROR, FREES);
CALL(ibv_create_srq, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_destroy_srq, THE_ERROR, FREES);
CALL(ibv_create_qp, NOTHING, ALLOCATES, NO_MEMORY);
CALL(ibv_modify_qp, THE_ERROR, NO_MEMORY);
CALL(ibv_destroy_qp, THE_ERROR, FREES);
CALL(post_send, THE_ERROR, FAILS(ENOMEM));
CALL(post_srq_recv, THE_ERROR, FAILS(ENOMEM, .applies = is_opening));

CALL(rdma_create_event_channel, NOTHING, ALLOCATES, NO_DESCRIPTOR);
CALL(rdma_destroy_event_channel, NOTHING, FREES);
CALL(rdma_create_id, MINUS_ONE, GIVES, 1, NO_MEMORY);
CALL(rdma_destroy_id, MINUS_ONE, FREES);
CALL(rdma_get_cm_event, MINUS_ONE, GIVES, 1, note_caller, FAILS(ENOMEM, .flags = HARMLESS));
CALL(rdma_ack_cm_event, MINUS_ONE, FREES);
CALL(rdma_bind_addr, MINUS_ONE, NO_DESCRIPTOR);
CALL(rdma_listen, MINUS_ONE, NO_MEMORY);
CALL(rdma_resolve_addr, MINUS_ONE, NO_MEMORY);
CALL(rdma_resolve_route, MINUS_ONE, NO_MEMORY);
CALL(rdma_init_qp_attr, MINUS_ONE, NO_MEMORY);
CALL(rdma_connect, MINUS_ONE, NO_MEMORY);
CALL(rdma_accept, MINUS_ONE, NO_MEMORY);
CALL(rdma_establish, MINUS_ONE, NO_MEMORY);

/* Trials are quicker if no rank has to load the adapter's driver, or to pin much. */
static void prepare(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	setenv("KCOMM_VERBS_POOL", "256KiB", 1);
	if (channel)
		rdma_destroy_event_channel(channel);
}

const struct subject subject = {
	.object = "kcomm-verbs",
	.alone = true,
	.keeps_descriptors = true,
	/* The port is queried through the context. The events are read only to see if there are any. */
	.infallible = "ibv_*_str ibv_ack_* ibv_get_*_event ibv_get_device_name "
		      "ibv_is_fork_initialized ibv_query_port rdma_get_src_port ",
	.scenarios = scenarios,
	.chosen = "network contact large rma ",
	.prepare = prepare,
};
