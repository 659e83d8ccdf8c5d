// SPDX-License-Identifier: MIT
/* UCX as a carrier: one worker, with active messages for messages and tags for large data. */
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "transport/carrier/carrier.h"
#include "util/plugin.h"

#define MESSAGE_ID 0

struct ucx {
	struct kc_carrier carrier;
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_address_t *address;
};

static struct ucx *ucx_of(struct kc_carrier *carrier)
{
	return container_of(carrier, struct ucx, carrier);
}

/* ---- Peers ---- */

static void on_failure(void *route, ucp_ep_h ep, ucs_status_t status)
{
	kc_carrier_lose(route, ucs_status_string(status));
}

static const char *ucx_connect(struct kc_carrier *carrier, struct kc_route *route, const void *name,
			       size_t len)
{
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
			      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
		.address = name,
		.err_mode = UCP_ERR_HANDLING_MODE_PEER,
		.err_handler = { on_failure, route },
	};
	ucp_ep_h ep = NULL;
	void *flush;
	ucs_status_t status = ucp_ep_create(ucx_of(carrier)->worker, &params, &ep);

	if (status)
		return ucs_status_string(status);
	route->handle = ep;
	flush = ucp_ep_flush_nbx(ep, &(ucp_request_param_t){ 0 });
	route->pending = UCS_PTR_IS_PTR(flush) ? flush : NULL;
	return NULL;
}

/*
 * A send that had to wait for the connection would start UCX's own handshake early, and UCX 1.13
 * aborts if either end closes then.
 */
static bool is_connected(struct kc_route *route)
{
	if (likely(!route->pending))
		return true;
	if (ucp_request_check_status(route->pending) == UCS_INPROGRESS)
		return false;
	ucp_request_free(route->pending);
	route->pending = NULL;
	return true;
}

/* A forced close needs nothing of the peer. */
static void ucx_disconnect(struct kc_carrier *carrier, struct kc_route *route)
{
	ucp_request_param_t param = { .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
				      .flags = UCP_EP_CLOSE_FLAG_FORCE };
	void *request = ucp_ep_close_nbx(route->handle, &param);

	if (route->pending)
		ucp_request_free(route->pending);
	if (!UCS_PTR_IS_PTR(request))
		return;
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		ucp_worker_progress(ucx_of(carrier)->worker);
	ucp_request_free(request);
}

/* ---- Errands ---- */

static void complete(struct kc_errand *errand, ucs_status_t status)
{
	kc_carrier_complete(errand, status == UCS_OK ? NULL : ucs_status_string(status));
}

static void on_sent(void *request, ucs_status_t status, void *errand)
{
	complete(errand, status);
	ucp_request_free(request);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
			void *errand)
{
	on_sent(request, status, errand);
}

static void *start_errand(struct ucx *ucx, struct kc_errand *errand)
{
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
				UCP_OP_ATTR_FIELD_MEMORY_TYPE,
		.cb.send = on_sent,
		.user_data = errand,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	ucp_ep_h ep = errand->route->handle;

	if (errand->kind == KC_ERRAND_MESSAGE) {
		param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
		param.flags = UCP_AM_SEND_FLAG_EAGER;
		return ucp_am_send_nbx(ep, MESSAGE_ID, NULL, 0, errand->buf, errand->len, &param);
	}
	if (errand->kind == KC_ERRAND_SEND)
		return ucp_tag_send_nbx(ep, errand->buf, errand->len, errand->tag, &param);
	param.cb.recv = on_received;
	return ucp_tag_recv_nbx(ucx->worker, errand->buf, errand->len, errand->tag, UINT64_MAX,
				&param);
}

static bool ucx_post(struct kc_carrier *carrier, struct kc_errand *errand)
{
	void *request;

	if (!is_connected(errand->route))
		return false;
	request = start_errand(ucx_of(carrier), errand);
	if (UCS_PTR_IS_PTR(request))
		errand->scratch[0] = request;
	else
		complete(errand, UCS_PTR_STATUS(request));
	return true;
}

static void ucx_cancel(struct kc_carrier *carrier, struct kc_errand *errand)
{
	ucp_request_cancel(ucx_of(carrier)->worker, errand->scratch[0]);
}

static ucs_status_t on_message(void *carrier, const void *header, size_t header_len, void *bytes,
			       size_t len, const ucp_am_recv_param_t *param)
{
	kc_carrier_hear(carrier, bytes, param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV ? 0 : len);
	return UCS_OK;
}

static bool ucx_poll(struct kc_carrier *carrier)
{
	return ucp_worker_progress(ucx_of(carrier)->worker);
}

static bool ucx_arm(struct kc_carrier *carrier)
{
	return ucp_worker_arm(ucx_of(carrier)->worker) != UCS_ERR_BUSY;
}

/* ---- Opening and closing ---- */

/* The user's UCX_* variable, if any, stands. */
static ucs_status_t prefer(ucp_config_t *config, const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "UCX_%s", name);
	return getenv(variable) ? UCS_OK : ucp_config_modify(config, name, value);
}

static ucs_status_t open_context(struct ucx *ucx)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP };
	ucp_config_t *config;
	ucs_status_t status = ucp_config_read(NULL, NULL, &config);

	if (status)
		return status;
	/* Its shared memory would outlive a killed process. */
	status = prefer(config, "TLS", "^sm,self");
	/* A receive that has had part of an eager message cannot be stopped. */
	status = status ?: prefer(config, "RNDV_THRESH", "1k");
	/* Deaths are not its to notice, and keepalive too would start that handshake early. */
	status = status ?: prefer(config, "KEEPALIVE_INTERVAL", "inf");
	/* Or a host that does not answer would hold up every peer. A version takes one of these. */
	if (!getenv("UCX_TCP_CONN_NB")) {
		ucp_config_modify(config, "CONN_NB", "y");
		ucp_config_modify(config, "TCP_CONN_NB", "y");
	}
	if (!status && ucx->carrier.config->audience == KC_THIS_NODE)
		status = prefer(config, "NET_DEVICES", "lo");
	status = status ?: ucp_init(&params, config, &ucx->context);
	ucp_config_release(config);
	return status;
}

static int ucx_open(struct kc_carrier *carrier)
{
	struct ucx *ucx = ucx_of(carrier);
	ucp_worker_params_t worker = { .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
				       .thread_mode = UCS_THREAD_MODE_SERIALIZED };
	ucp_am_handler_param_t handler = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
			      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.id = MESSAGE_ID,
		.flags = UCP_AM_FLAG_WHOLE_MSG,
		.cb = on_message,
		.arg = carrier,
	};
	ucs_status_t status = open_context(ucx);

	status = status ?: ucp_worker_create(ucx->context, &worker, &ucx->worker);
	status = status ?: ucp_worker_set_am_recv_handler(ucx->worker, &handler);
	status = status ?: ucp_worker_get_efd(ucx->worker, &carrier->fd);
	status = status ?: ucp_worker_get_address(ucx->worker, &ucx->address, &carrier->name_len);
	if (status)
		return kc_fail(-ENODEV, "UCX cannot start: %s; UCX_LOG_LEVEL=diag says why",
			       ucs_status_string(status));
	kc_log(KCOMM_LOG_DEBUG, "ucx uses UCX %s", ucp_get_version_string());
	carrier->name = ucx->address;
	carrier->send_max = SIZE_MAX;
	return 0;
}

static void ucx_close(struct kc_carrier *carrier)
{
	struct ucx *ucx = ucx_of(carrier);

	if (ucx->address)
		ucp_worker_release_address(ucx->worker, ucx->address);
	if (ucx->worker)
		ucp_worker_destroy(ucx->worker);
	if (ucx->context)
		ucp_cleanup(ucx->context);
	free(ucx);
}

static const struct kc_carrier_ops ops = {
	.open = ucx_open,
	.close = ucx_close,
	.connect = ucx_connect,
	.disconnect = ucx_disconnect,
	.post = ucx_post,
	.cancel = ucx_cancel,
	.poll = ucx_poll,
	.arm = ucx_arm,
};

static int open_transport(const struct kc_transport_config *config, struct kc_transport **transport)
{
	struct ucx *ucx = calloc(1, sizeof(*ucx));

	if (!ucx)
		return kc_fail_errno("allocate a transport");
	ucx->carrier =
		(struct kc_carrier){ .ops = &ops,
				     .id = KC_TRANSPORT_UCX,
				     .counters = KC_CARRIER_COUNTERS(config->status->stats, ucx) };
	return kc_carrier_open(&ucx->carrier, config, transport);
}

const void *const kc_plugin_table = &(const struct kc_network_plugin){ open_transport };
