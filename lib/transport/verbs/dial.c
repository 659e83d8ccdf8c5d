// SPDX-License-Identifier: MIT
/*
 * Makes links, through the connection manager.
 *
 *   dialler                         listener
 *   request, signed            ->   only now spends a queue pair on it
 *                              <-   reply, signed
 *   HELLO, with its address    ->   asks core
 *                              <-   WELCOME
 *
 * Both signatures are by the listener's secret. If both sides have said HELLO, the link that the
 * lower id dialled is kept. Neither sends a packet of core's before it knows which.
 */
#include <nettle/memops.h>
#include <stdio.h>

#include "transport/verbs/verbs.h"
#include "util/clock.h"
#include "util/random.h"

#define RESOLVE_MS 2000
#define FOR_EVER 7 /* as a count of tries at a receiver that is not ready */
#define READS_MAX 16

/*
 * The kernel gives up on a silent node in 70 s. If it took this long, the peer's kernel had
 * answered, and one of the two processes was paused or busy.
 */
#define STALE_DIAL_NS (300 * KC_SECOND)

/* All of a greeting that a request has room for. */
struct call {
	uint32_t receive_len;
	uint8_t nonce[KC_NONCE_LEN];
	uint8_t signature[sizeof(((struct kc_greeting *)NULL)->signature)];
};

static void fail_to(struct kc_verbs_link *link, const char *what, int error)
{
	if (error)
		kc_verbs_link_fail(link, "cannot %s: %s", what, strerror(error));
}

static struct rdma_conn_param terms(const struct kc_verbs_link *link, const void *data, size_t len)
{
	const struct ibv_device_attr *limits = &link->verbs->adapter.limits;

	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = len,
		.responder_resources = kc_min(READS_MAX, limits->max_qp_rd_atom),
		.initiator_depth = kc_min(READS_MAX, limits->max_qp_init_rd_atom),
		.retry_count = KC_VERBS_RETRIES,
		.rnr_retry_count = FOR_EVER,
		.srq = true,
		.qp_num = link->number,
	};
}

static bool read_private(const struct rdma_cm_event *event, void *data, size_t len)
{
	if (event->param.conn.private_data_len < len)
		return false;
	memcpy(data, event->param.conn.private_data, len);
	return true;
}

/* ---- The dialler ---- */

static unsigned hosts_of(const struct kc_verbs_conn *conn, struct in6_addr hosts[KC_HOSTS_MAX])
{
	const struct kc_verbs *verbs = kc_verbs_of(conn->conn.transport);

	if (kc_same_node(conn->address, verbs->transport.config.address))
		return kc_hosts_read(conn->address, hosts);
	return kc_hosts_to_try(conn->address, &verbs->interfaces, hosts);
}

static void end(struct kc_verbs_conn *conn, bool orderly)
{
	conn->ended = true;
	conn->conn.cause = orderly ? NULL : conn->cause;
	kc_verbs_upcall(kc_verbs_of(conn->conn.transport), ended, &conn->conn, orderly);
}

void kc_verbs_dial(struct kc_verbs_conn *conn)
{
	struct kc_verbs *verbs = kc_verbs_of(conn->conn.transport);
	struct in6_addr hosts[KC_HOSTS_MAX];
	bool any = conn->tried < hosts_of(conn, hosts);
	struct kc_verbs_link *link = any ? kc_verbs_link_new(verbs, KC_VERBS_DIALLING) : NULL;
	union kc_sockaddr from, to;

	if (!link) {
		if (!*conn->cause)
			snprintf(conn->cause, sizeof(conn->cause), "%s",
				 any ? "out of memory" : "all its addresses are this node's");
		end(conn, false);
		return;
	}
	conn->link = link;
	link->conn = conn;
	link->dialled = hosts[conn->tried];
	link->dialled_ns = kc_now_ns();
	kc_sockaddr_make(&from, &verbs->ip, 0);
	kc_sockaddr_make(&to, &link->dialled, kc_port(conn->address, KC_TRANSPORT_VERBS));
	if (rdma_create_id(verbs->events, &link->id, link, RDMA_PS_TCP) ||
	    rdma_resolve_addr(link->id, &from.any, &to.any, RESOLVE_MS))
		fail_to(link, "resolve it", errno);
}

static int request(struct kc_verbs_link *link)
{
	struct call call = { .receive_len = link->verbs->pool.receive_len };
	struct rdma_conn_param param;
	int error = kc_verbs_link_make_qp(link) ?: -kc_random(call.nonce, sizeof(call.nonce));

	if (error)
		return error;
	link->hello.link = call.receive_len;
	memcpy(link->hello.nonce, call.nonce, sizeof(call.nonce));
	kc_hello_sign(&link->hello, link->conn->address, &link->dialled);
	memcpy(call.signature, link->hello.signature, sizeof(call.signature));
	param = terms(link, &call, sizeof(call));
	return rdma_connect(link->id, &param) ? errno : 0;
}

static void on_reply(struct kc_verbs_link *link, const struct rdma_cm_event *event)
{
	struct kc_verbs_greetings *greetings = kc_verbs_greetings(link->verbs);
	struct kc_greeting reply;
	int error;

	if (!read_private(event, &reply, sizeof(reply)) || reply.link < KC_VERBS_RECEIVE_MIN ||
	    !kc_welcome_check(&reply, &link->hello, link->conn->address)) {
		kc_verbs_link_fail(link, "someone else answered");
		return;
	}
	link->their_receive_len = reply.link;
	error = kc_verbs_link_start(link) ?: rdma_establish(link->id) ? errno : 0;
	fail_to(link, "connect", error);
	if (error)
		return;
	link->state = KC_VERBS_GREETED;
	greetings->address = *link->verbs->transport.config.address;
	kc_verbs_greet(link, &greetings->hello);
}

/* ---- The listener ---- */

static bool check_call(struct kc_verbs *verbs, const struct rdma_cm_event *event,
		       struct kc_greeting *hello)
{
	const struct kc_address *own = verbs->transport.config.address;
	struct call call;

	if (!read_private(event, &call, sizeof(call)) || call.receive_len < KC_VERBS_RECEIVE_MIN)
		return false;
	*hello = (struct kc_greeting){ .link = call.receive_len };
	memcpy(hello->nonce, call.nonce, sizeof(call.nonce));
	kc_hello_sign(hello, own, &verbs->ip);
	return memeql_sec(hello->signature, call.signature, sizeof(call.signature));
}

static int accept_call(struct kc_verbs_link *link, const struct rdma_conn_param *asked)
{
	struct kc_greeting reply = { .link = link->verbs->pool.receive_len };
	int error = kc_verbs_link_make_qp(link) ?: kc_verbs_link_start(link);
	struct rdma_conn_param param = terms(link, &reply, sizeof(reply));

	param.responder_resources = kc_min(param.responder_resources, asked->responder_resources);
	param.initiator_depth = kc_min(param.initiator_depth, asked->initiator_depth);
	kc_welcome_sign(&reply, &link->hello, link->verbs->transport.config.address);
	return error ?: rdma_accept(link->id, &param) ? errno : 0;
}

/* False if the call is turned away. */
static bool on_call(struct kc_verbs *verbs, const struct rdma_cm_event *event)
{
	struct kc_greeting hello;
	struct kc_verbs_link *link;

	if (!check_call(verbs, event, &hello)) {
		verbs->stats->refused_links++;
		return false;
	}
	link = kc_verbs_link_new(verbs, KC_VERBS_ANSWERED);
	if (!link)
		return false;
	link->id = event->id;
	link->id->context = link;
	link->hello = hello;
	link->their_receive_len = hello.link;
	fail_to(link, "accept", accept_call(link, &event->param.conn));
	return true;
}

static void admit(struct kc_verbs_link *link)
{
	struct kc_verbs *verbs = link->verbs;
	struct kc_conn *base = kc_verbs_upcall(verbs, accepted, &verbs->transport, &link->caller);
	struct kc_verbs_conn *conn = base ? kc_verbs_conn_of(base) : NULL;
	struct kc_verbs_link *own = conn ? conn->link : NULL;
	bool lower = verbs->transport.config.address->name.id < link->caller.name.id;

	if (!conn || conn->ended || conn->parked) {
		kc_verbs_link_free(link);
		return;
	}
	link->conn = conn;
	if (own && (own->state == KC_VERBS_OPEN || (own->state == KC_VERBS_GREETED && lower))) {
		/* To close it here could look like a death there. */
		link->state = KC_VERBS_PARKED;
		conn->parked = link;
		return;
	}
	if (own)
		kc_verbs_link_free(own);
	conn->link = link;
	kc_verbs_link_open(link);
	kc_verbs_greet(link, &kc_verbs_greetings(verbs)->welcome);
}

/* ---- Both ---- */

static void on_event(struct kc_verbs_link *link, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		fail_to(link, "find a route", rdma_resolve_route(link->id, RESOLVE_MS) ? errno : 0);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		fail_to(link, "connect", request(link));
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		on_reply(link, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		kc_verbs_link_fail(link, "out of reach");
		break;
	case RDMA_CM_EVENT_REJECTED:
		kc_verbs_link_fail(link, "refused");
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		kc_verbs_link_fail(link, "its connection was closed");
		break;
	default:
		break;
	}
}

void kc_verbs_answer(struct kc_verbs *verbs)
{
	struct rdma_cm_event *event;

	while (!rdma_get_cm_event(verbs->events, &event)) {
		struct rdma_cm_id *id = event->id;
		struct kc_verbs_link *link = id->context;
		bool refused = false;

		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			refused = !on_call(verbs, event);
		else if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
			kc_verbs_break(verbs, "it was removed");
		else if (link && !*link->cause)
			on_event(link, event);
		rdma_ack_cm_event(event);
		if (refused)
			rdma_destroy_id(id);
	}
}

static void note_failed_dial(struct kc_verbs_conn *conn, const struct kc_verbs_link *link)
{
	size_t used = strlen(conn->cause);
	char place[KC_PLACE_LEN];

	if (kc_now_ns() - link->dialled_ns > STALE_DIAL_NS)
		return;
	kc_place_format(&link->dialled, kc_port(conn->address, KC_TRANSPORT_VERBS), place);
	snprintf(conn->cause + used, sizeof(conn->cause) - used, "%s%s %s", used ? ", " : "", place,
		 link->cause);
	conn->tried++;
}

static void bury(struct kc_verbs_link *link)
{
	struct kc_verbs_conn *conn = link->conn;

	/* What this takes in may yet open it, and close it in good order. */
	kc_verbs_link_stop(link);
	if (link->state == KC_VERBS_OPEN) {
		snprintf(conn->cause, sizeof(conn->cause), "%s", link->cause);
		end(conn, link->orderly);
		kc_verbs_link_free(link);
	} else if (conn && link == conn->link) {
		note_failed_dial(conn, link);
		kc_verbs_link_free(link);
		kc_verbs_dial(conn);
	} else {
		kc_verbs_link_free(link);
	}
}

void kc_verbs_settle(struct kc_verbs *verbs)
{
	while (!kc_list_empty(&verbs->due)) {
		struct kc_verbs_link *link = kc_list_first(&verbs->due, struct kc_verbs_link, due);

		kc_list_remove(&link->due);
		if (*link->cause)
			bury(link);
		else
			admit(link);
	}
}
