// SPDX-License-Identifier: MIT
/* The transport as core sees it: conns, progress, sleep, and watching for cut links. */
#include "transport/verbs/verbs.h"

#include <stdlib.h>

#include "util/clock.h"
#include "util/plugin.h"

#define WINDOW KC_MIB
#define PATIENCE_MAX_NS (2 * KC_SECOND)
#define PATIENCE_MIN_NS (10 * KC_MS)

static struct kc_conn *attach(struct kc_transport *transport, const struct kc_address *address)
{
	struct kc_verbs_conn *conn = malloc(sizeof(*conn));

	if (!conn)
		return NULL;
	/* The pages of whole stay untouched unless a packet comes in pieces. */
	memset(conn, 0, offsetof(struct kc_verbs_conn, whole));
	conn->conn.transport = transport;
	conn->address = address;
	kc_list_init(&conn->inbox);
	return &conn->conn;
}

static int connect_conn(struct kc_conn *base, bool sending)
{
	struct kc_verbs_conn *conn = kc_verbs_conn_of(base);

	if (!conn->link && !conn->ended)
		kc_verbs_dial(conn);
	return 0;
}

/* BYE takes a round trip, unless the peer has no receive posted. Many such peers wait as one. */
static void say_goodbye(struct kc_verbs_link *link)
{
	struct kc_verbs *verbs = link->verbs;

	kc_verbs_greet(link, &kc_verbs_greetings(verbs)->bye);
	if (kc_verbs_link_wait(link, link->posted, verbs->patience_ns))
		verbs->patience_ns = PATIENCE_MAX_NS;
	else if (!*link->cause)
		verbs->patience_ns = (int64_t)kc_max(verbs->patience_ns / 2, PATIENCE_MIN_NS);
}

static void detach(struct kc_conn *base)
{
	struct kc_verbs_conn *conn = kc_verbs_conn_of(base);

	if (conn->link)
		kc_verbs_disown(conn->link, NULL);
	if (kc_verbs_is_open(conn->link))
		say_goodbye(conn->link);
	if (conn->link)
		kc_verbs_link_free(conn->link);
	if (conn->parked)
		kc_verbs_link_free(conn->parked);
	kc_verbs_empty_inbox(conn);
	free(conn);
}

/* A completion means that the peer's adapter has put the packet in the peer's memory. */
static bool finish(struct kc_conn *conn)
{
	struct kc_verbs_link *link = kc_verbs_conn_of(conn)->link;

	if (!kc_verbs_is_open(link))
		return true;
	if (!link->finishing) {
		if (link->signalled < link->posted)
			kc_verbs_probe(link);
		link->finishing = true;
		link->finished_at = link->posted;
	}
	return link->retired >= link->finished_at;
}

static bool poll_completions(struct kc_transport *transport)
{
	struct kc_verbs *verbs = kc_verbs_of(transport);
	bool moved = kc_verbs_reap(verbs);

	if (likely(kc_list_empty(&verbs->due)))
		return moved;
	kc_verbs_settle(verbs);
	return true;
}

static bool flush(struct kc_transport *transport)
{
	return false;
}

/* An adapter notices a cut link only while it waits for an answer. */
static void probe_silent_links(struct kc_verbs *verbs)
{
	int64_t now_ns = kc_now_ns();
	struct kc_verbs_link *link;

	if (now_ns >= verbs->probe_ns) {
		verbs->probe_ns = now_ns + verbs->transport.config.settings->link_timeout_ns / 4;
		kc_list_for_each(link, &verbs->links, node) {
			if ((link->state == KC_VERBS_OPEN || link->state == KC_VERBS_GREETED) &&
			    !*link->cause && !link->heard && link->retired >= link->signalled)
				kc_verbs_probe(link);
			link->heard = false;
		}
	}
	kc_verbs_upcall(verbs, recall, verbs->probe_ns - now_ns);
}

static int service(struct kc_transport *transport)
{
	struct kc_verbs *verbs = kc_verbs_of(transport);

	kc_verbs_adapter_hush(verbs);
	kc_verbs_adapter_hear(verbs);
	kc_verbs_answer(verbs);
	if (!kc_list_empty(&verbs->links))
		probe_silent_links(verbs);
	return 0;
}

static void arm(struct kc_transport *transport)
{
	struct kc_verbs *verbs = kc_verbs_of(transport);

	kc_verbs_adapter_hush(verbs);
	ibv_req_notify_cq(verbs->adapter.cq, false);
}

static void close_transport(struct kc_transport *transport)
{
	struct kc_verbs *verbs = kc_verbs_of(transport);
	struct kc_verbs_link *link;

	kc_list_for_each(link, &verbs->links, node)
		kc_verbs_link_free(link);
	kc_verbs_adapter_close(verbs);
	kc_interfaces_release(&verbs->interfaces);
	free(verbs);
}

static const struct kc_transport_ops ops = {
	.close = close_transport,
	.attach = attach,
	.service = service,
	.arm = arm,
	.connect = connect_conn,
	.reserve = kc_verbs_reserve,
	.commit = kc_verbs_commit,
	.detach = detach,
	.poll = poll_completions,
	.peek = kc_verbs_peek,
	.advance = kc_verbs_advance,
	.flush = flush,
	.finish = finish,
	.register_memory = kc_verbs_register,
	.deregister_memory = kc_verbs_deregister,
	.read = kc_verbs_read,
	.write = kc_verbs_write,
	.withdraw = kc_verbs_withdraw,
};

static int open_transport(const struct kc_transport_config *config, struct kc_transport **transport)
{
	struct kc_verbs *verbs = calloc(1, sizeof(*verbs));
	int err;

	if (!verbs)
		return kc_fail_errno("allocate a transport");
	verbs->transport =
		(struct kc_transport){ .ops = &ops,
				       .config = *config,
				       .id = KC_TRANSPORT_VERBS,
				       .window = WINDOW,
				       .transfer_min = config->settings->verbs.rdma_min };
	verbs->stats = &config->status->stats;
	verbs->patience_ns = PATIENCE_MAX_NS;
	kc_list_init(&verbs->links);
	kc_list_init(&verbs->due);
	kc_list_init(&verbs->moving);
	err = kc_verbs_adapter_open(verbs);
	if (!err && config->audience != KC_NOBODY)
		err = kc_verbs_listen(verbs);
	if (err)
		close_transport(&verbs->transport);
	else
		*transport = &verbs->transport;
	return err;
}

static const struct kc_network_plugin plugin = { .open = open_transport };

const void *const kc_plugin_table = &plugin;
