/* SPDX-License-Identifier: MIT */
/*
 * The verbs transport. An endpoint has one adapter, with one completion queue, one shared
 * receive queue and one pinned pool. A link is one reliable connection; a conn is a peer, and
 * has a link once either side has dialled.
 *
 * A packet is a header and a body. If it is longer than the peer's receive buffers, the rest
 * follows in further sends, with no header.
 *
 * Completions and events may be taken in at any time, even inside another call of core's. So
 * they only mark a link as due, and poll() alone admits peers and reports their ends.
 */
#ifndef KC_TRANSPORT_VERBS_VERBS_H
#define KC_TRANSPORT_VERBS_VERBS_H

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "transport/net/interfaces.h"
#include "transport/net/proof.h"
#include "util/hash.h"
#include "util/log.h"

/* Beside a payload: the header, and the most that core puts in front. */
#define KC_VERBS_HEADROOM 576
#define KC_VERBS_RECEIVE_MIN (KC_KIB + KC_VERBS_HEADROOM)
#define KC_VERBS_PACKET_MAX (KC_BODY_MAX + KC_LINE)
#define KC_VERBS_INLINE_MAX 1024
#define KC_VERBS_CAUSE_LEN 160
#define KC_VERBS_RETRIES 6 /* Soft-RoCE takes 7, the most, to mean for ever */

/* Set in the id of each request on a send queue. A receive's id is the address of its slot. */
#define KC_VERBS_OUTGOING 1

/* An immediate stands for an empty packet: its control, above this many bits of its word. */
#define KC_VERBS_WORD_BITS 28

/* The transport's own packets. HELLO's body is the dialler's address. */
enum { KC_VERBS_HELLO = 1, KC_VERBS_WELCOME, KC_VERBS_BYE };

struct kc_verbs_header {
	uint32_t control;
	uint16_t len;
	uint16_t greeting; /* 0 in a packet of core's */
	uint64_t word;
};

/* Pinned, and the same for every link, so that sending one takes no buffer. */
struct kc_verbs_greetings {
	struct kc_verbs_header hello;
	struct kc_address address;
	struct kc_verbs_header welcome;
	struct kc_verbs_header bye;
};

/* A receive buffer, or a copy of one. */
struct kc_verbs_slot {
	struct kc_list node; /* in a conn's inbox */
	char *bytes;
	uint32_t len;
	bool copy;
};

/* What a request on a send queue holds until it is retired. */
struct kc_verbs_request {
	char *buffer;
	struct kc_transfer *transfer;
	bool is_chunk; /* of a transfer, even a withdrawn one */
	bool is_last; /* of its transfer */
};

enum kc_verbs_state {
	KC_VERBS_DIALLING,
	KC_VERBS_GREETED, /* it waits for WELCOME */
	KC_VERBS_ANSWERED, /* it waits for HELLO, and has no conn yet */
	KC_VERBS_HAILED,
	KC_VERBS_PARKED, /* both sides dialled, and the peer will give this one up */
	KC_VERBS_OPEN,
};

struct kc_verbs_link {
	struct kc_verbs *verbs;
	struct kc_verbs_conn *conn;
	struct ibv_qp *qp; /* NULL before it is made, and once the link is stopped */
	enum kc_verbs_state state;
	uint32_t inline_len;
	uint32_t their_receive_len;

	/* The send queue. Requests are numbered from 0. */
	uint64_t posted;
	uint64_t signalled; /* a completion will retire all below this */
	uint64_t retired;
	unsigned buffers;
	unsigned chunks;
	struct kc_list transfers; /* not all posted yet */
	struct kc_list moving; /* on the transport's list while there are any */

	uint32_t missing; /* bytes of the packet that is arriving */
	bool heard; /* from the peer's adapter, since the last round of probes */
	bool deaf; /* after junk or BYE */
	bool drained; /* it will consume no more receives */
	bool orderly;
	bool finishing;
	uint64_t finished_at; /* when so many are retired */
	char cause[KC_VERBS_CAUSE_LEN]; /* empty until it has failed */

	struct rdma_cm_id *id;
	int64_t dialled_ns;
	struct in6_addr dialled;
	struct kc_greeting hello; /* what the request signed */
	struct kc_address caller; /* from HELLO */
	struct kc_list node;
	struct kc_list due;
	uint64_t number; /* the queue pair's */
	UT_hash_handle hh;
	struct kc_verbs_request requests[];
};

struct kc_verbs_conn {
	struct kc_conn conn;
	struct kc_verbs_link *link;
	struct kc_verbs_link *parked;
	const struct kc_address *address;
	unsigned tried; /* of its hosts */
	bool ended;
	struct kc_list inbox; /* slots */
	size_t joined; /* bytes in whole */
	char cause[2 * KC_VERBS_CAUSE_LEN];
	uint64_t whole[KC_VERBS_PACKET_MAX / 8]; /* a packet that came in pieces */
};

struct kc_verbs_adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_device_attr limits;
	uint32_t message_max;
	uint32_t inline_len; /* to ask for */
	unsigned depth; /* of each send queue */
	bool can_lend; /* callers' memory may be registered */
};

struct kc_verbs_pool {
	char *base; /* the greetings, the send buffers, the receive buffers */
	size_t len;
	struct ibv_mr *mr;
	char **spare; /* send buffers */
	unsigned spare_count;
	unsigned buffer_count;
	struct kc_verbs_slot *slots;
	unsigned slot_count;
	uint32_t receive_len;
};

struct kc_verbs_memory {
	struct kc_memory memory;
	struct ibv_mr *mr;
};

struct kc_verbs {
	struct kc_transport transport;
	struct kc_stats *stats;
	struct kc_verbs_adapter adapter;
	struct kc_verbs_pool pool;
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener; /* bound, even if nobody may dial */
	struct in6_addr ip; /* the listener's */
	struct kc_interfaces interfaces;
	struct kc_list links;
	struct kc_verbs_link *by_number;
	struct kc_list due;
	struct kc_list moving;
	int64_t probe_ns;
	int64_t patience_ns; /* for a BYE to be taken */
	bool broken;
	uint64_t scratch[KC_VERBS_INLINE_MAX / 8]; /* a packet that goes inline */
};

#define kc_verbs_upcall(verbs, name, ...) \
	((verbs)->transport.config.upcalls->name((verbs)->transport.config.core, ##__VA_ARGS__))

kc_inline struct kc_verbs *kc_verbs_of(struct kc_transport *transport)
{
	return container_of(transport, struct kc_verbs, transport);
}

kc_inline struct kc_verbs_conn *kc_verbs_conn_of(struct kc_conn *conn)
{
	return container_of(conn, struct kc_verbs_conn, conn);
}

kc_inline bool kc_verbs_is_open(const struct kc_verbs_link *link)
{
	return link && link->state == KC_VERBS_OPEN && !*link->cause;
}

kc_inline struct kc_verbs_greetings *kc_verbs_greetings(struct kc_verbs *verbs)
{
	return (struct kc_verbs_greetings *)verbs->pool.base;
}

/* adapter.c */
int kc_verbs_adapter_open(struct kc_verbs *verbs);
/* Whatever part of it was opened. */
void kc_verbs_adapter_close(struct kc_verbs *verbs);
/* Makes room among the completions for the send queue of one more link. Returns an errno. */
int kc_verbs_adapter_grow(struct kc_verbs *verbs);
/* Takes the notices off the completion channel. */
void kc_verbs_adapter_hush(struct kc_verbs *verbs);
/* Takes the adapter's own events. */
void kc_verbs_adapter_hear(struct kc_verbs *verbs);
/* Fails every link, now and from now on. */
void kc_verbs_break(struct kc_verbs *verbs, const char *what);

/* port.c */
/* Sets the listener, bound to an address of the best port, and the limits of its adapter. */
int kc_verbs_choose_port(struct kc_verbs *verbs);
/* Adds to the address, and takes calls. */
int kc_verbs_listen(struct kc_verbs *verbs);

/* memory.c */
int kc_verbs_pool_open(struct kc_verbs *verbs);
void kc_verbs_pool_close(struct kc_verbs *verbs);
int kc_verbs_fail_to_pin(size_t len);
struct kc_memory *kc_verbs_register(struct kc_conn *conn, void *buf, size_t len, bool written,
				    bool exposed);
void kc_verbs_deregister(struct kc_memory *memory);

/* link.c */
struct kc_verbs_link *kc_verbs_link_new(struct kc_verbs *verbs, enum kc_verbs_state state);
/* These two return an errno. */
int kc_verbs_link_make_qp(struct kc_verbs_link *link);
int kc_verbs_link_start(struct kc_verbs_link *link);
void kc_verbs_link_open(struct kc_verbs_link *link);
void kc_verbs_link_mark_due(struct kc_verbs_link *link);
/* The first cause stands. */
kc_cold kc_printf(2) void kc_verbs_link_fail(struct kc_verbs_link *link, const char *format, ...);
/* Takes in all that has arrived on it. Afterwards it touches no memory. */
void kc_verbs_link_stop(struct kc_verbs_link *link);
void kc_verbs_link_free(struct kc_verbs_link *link);
/* Waits until so many requests are retired, the link has failed, or the time is up. */
bool kc_verbs_link_wait(struct kc_verbs_link *link, uint64_t count, int64_t timeout_ns);

/* dial.c */
void kc_verbs_dial(struct kc_verbs_conn *conn);
/* Takes the connection manager's events. */
void kc_verbs_answer(struct kc_verbs *verbs);
/* Admits or ends each link that is due. */
void kc_verbs_settle(struct kc_verbs *verbs);

/* send.c */
void *kc_verbs_reserve(struct kc_conn *conn, size_t len);
void kc_verbs_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len);
bool kc_verbs_has_room(const struct kc_verbs_link *link, unsigned requests);
/* Returns its entry, which is empty. A failure is the link's. */
struct kc_verbs_request *kc_verbs_post(struct kc_verbs_link *link, struct ibv_send_wr *wr);
void kc_verbs_greet(struct kc_verbs_link *link, const struct kc_verbs_header *greeting);
/* Asks the peer's adapter for an answer, in which its process has no part. */
void kc_verbs_probe(struct kc_verbs_link *link);
/* Retires the requests below count. Their transfers are done only if they succeeded. */
void kc_verbs_retire(struct kc_verbs_link *link, uint64_t count, bool succeeded);

/* receive.c */
/* Returns an errno. */
int kc_verbs_repost(struct kc_verbs *verbs, struct kc_verbs_slot *slot);
/* Handles a batch of completions. True if there were any. */
bool kc_verbs_reap(struct kc_verbs *verbs);
void kc_verbs_reap_all(struct kc_verbs *verbs);
bool kc_verbs_peek(struct kc_conn *conn, struct kc_packet *packet);
void kc_verbs_advance(struct kc_conn *conn);
void kc_verbs_empty_inbox(struct kc_verbs_conn *conn);
/* Frees receive buffers by copying what core has yet to read. */
void kc_verbs_spill(struct kc_verbs *verbs);

/* transfer.c */
bool kc_verbs_read(struct kc_conn *conn, struct kc_transfer *transfer);
bool kc_verbs_write(struct kc_conn *conn, struct kc_transfer *transfer);
void kc_verbs_withdraw(struct kc_conn *conn, struct kc_transfer *transfer);
/* Posts what fits of the link's transfers. */
void kc_verbs_pump(struct kc_verbs_link *link);
/* Gives up one transfer, or with NULL all. They are over once so many requests are retired. */
uint64_t kc_verbs_disown(struct kc_verbs_link *link, struct kc_transfer *transfer);

#endif
