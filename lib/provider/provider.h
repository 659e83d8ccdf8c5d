/* SPDX-License-Identifier: MIT */
/*
 * The libfabric provider's objects.
 *
 * Each endpoint is one kcomm endpoint, which does all matching, protocols and flow control.
 * Those are never thread-safe: a domain that threads share has one lock for all that is in it,
 * and any other domain has none.
 */
#ifndef KF_PROVIDER_H
#define KF_PROVIDER_H

#include <kcomm.h>
#include <pthread.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <sys/queue.h>

#include "watch.h"

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define kf_inline static inline __attribute__((always_inline))
#define kf_cold __attribute__((cold, noinline))

#define KF_NAME "kcomm"
#define KF_IOV_MAX 4
#define KF_QUEUE_SIZE 65536 /* what callers may plan for; queues grow as needed */

/* Orders that hold one kind of operation back for another. */
#define KF_SEND_AFTER_ACCESS (FI_ORDER_SAR | FI_ORDER_SAW)
#define KF_ACCESS_AFTER_SEND (FI_ORDER_RAS | FI_ORDER_WAS)
#define KF_ACCESS_ORDER (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW)
#define KF_RMA_ORDER (FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW)
#define KF_ATOMIC_ORDER \
	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

#define KF_LEVELS \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define KF_TX_DEFAULTS (FI_COMPLETION | FI_INJECT | KF_LEVELS)
#define KF_RX_DEFAULTS (FI_COMPLETION | FI_MULTI_RECV)

/* kcomm's channels. Tagged messages get the one that is cheapest to send on. */
enum { KF_TAGGED, KF_UNTAGGED, KF_NOTICES };

struct kf_fabric {
	struct fid_fabric fid;
	unsigned users; /* atomic */
};

struct kf_domain {
	struct fid_domain fid;
	bool shared; /* by the caller's threads, or with the progress thread */
	struct kf_op *spare;
	struct kf_slab *slabs;
	pthread_mutex_t lock;
	pthread_cond_t woken; /* a thread has come back from a descriptor */
	LIST_HEAD(, kf_watch) armed; /* only if shared */
	uint64_t calls;
	unsigned users;
	struct kf_fabric *fabric;
	struct kf_mr *regions;
	struct kf_watch all; /* every endpoint; it has descriptors only with the thread */
	pthread_t thread;
	bool has_thread;
	bool closing;
};

struct kf_cq {
	struct fid_cq fid;
	struct kf_op *first; /* completed ops are their own entries */
	struct kf_op **end;
	struct kf_watch watch;
	struct fi_ops_cq ops; /* read() is the format's own */
	size_t entry_size;
	bool overrun;
	bool signalled; /* atomic */
};

struct kf_counter {
	struct fid_cntr fid;
	uint64_t count;
	uint64_t errors;
	uint64_t seen; /* the sum of both, when either was last read */
	struct kf_watch watch;
};

/* Both kinds are a table, and an fi_addr_t is an index. */
struct kf_av {
	struct fid_av fid;
	struct kf_domain *domain;
	struct kf_name {
		bool used;
		uint8_t address[KCOMM_ADDRESS_LEN];
	} * names;
	size_t count; /* indices are below this */
	size_t size;
	size_t first_free; /* no index below this is free */
	unsigned sets;
	LIST_HEAD(, kf_ep) eps;
};

struct kf_set {
	struct fid_av_set fid;
	struct kf_av *av;
	fi_addr_t *members;
	size_t count;
};

/* Who hears of one kind of operation. Either may be NULL. */
struct kf_sink {
	struct kf_cq *cq;
	struct kf_counter *counter;
	uint64_t implied; /* FI_COMPLETION, unless completions are selective */
};

enum { KF_SEND, KF_RECV, KF_READ, KF_WRITE, KF_COLLECTIVE, KF_NOTICE, KF_SINKS };

/* What an endpoint knows of one of kcomm's peers. */
struct kf_link {
	fi_addr_t addr; /* FI_ADDR_NOTAVAIL unless it is in the address vector */
	unsigned names; /* how often it is there */
	bool removed; /* it was, and is no more */
	bool gone;
	/* See order.c. */
	bool sent;
	unsigned marks;
	unsigned accesses;
};

struct kf_ep {
	struct fid_ep fid;
	struct kf_domain *domain;
	struct kcomm_ep *core;
	struct kcomm_cq *events;
	int *peers; /* by fi_addr_t; negative where there is none */
	size_t peer_count;
	uint64_t caps;
	uint64_t order;
	uint64_t tx_flags;
	uint64_t rx_flags;
	struct kf_sink sinks[KF_SINKS];
	/* Kept between posts, since clearing one costs as much as a message. */
	struct kcomm_op send;
	struct kcomm_op recv;
	struct kcomm_op access;

	struct kf_link *links; /* by peer */
	size_t link_count;
	struct kf_av *av;
	LIST_ENTRY(kf_ep) of_av;
	struct kf_eq *eq;
	LIST_HEAD(, kf_group) groups;
	uint8_t address[KCOMM_ADDRESS_LEN];
	bool enabled;
};

extern struct fi_provider kf_provider;

/* ---- fabric.c ---- */

ssize_t kf_unsupported(void);
/* For the slots of calls that this provider does not have, whatever their arguments. */
#define KF_UNSUPPORTED ((void *)kf_unsupported)

/* The table that every object has. */
#define KF_FID_OPS(close_, bind_, control_)                                        \
	{                                                                          \
		.size = sizeof(struct fi_ops), .close = (close_), .bind = (bind_), \
		.control = (control_), .ops_open = KF_UNSUPPORTED                  \
	}

/* Logs the cause as a warning, and returns error. */
kf_cold __attribute__((format(printf, 2, 3))) int kf_fail(int error, const char *format, ...);
/* The same for the result of a call to kcomm that has failed, unless it is -EAGAIN. */
kf_cold int kf_fail_core(int error);
/* Fills the caller's buffer, if any, as the strerror calls of queues do. */
const char *kf_error_text(int error, char *buf, size_t len);
/* Copies what fits, and sets *room to len. False if that was not all. */
bool kf_copy_out(void *to, size_t *room, const void *from, size_t len);

int kf_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info);

/* ---- domain.c ---- */

int kf_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		   void *context);
/* Counts an object that was opened (1) or closed (-1). */
void kf_domain_use(struct kf_domain *domain, int change);
void kf_unlock(struct kf_domain *domain);

kf_inline void kf_enter(struct kf_domain *domain)
{
	if (unlikely(domain->shared))
		pthread_mutex_lock(&domain->lock);
}

/* Returns result. */
kf_inline ssize_t kf_leave(struct kf_domain *domain, ssize_t result)
{
	if (unlikely(domain->shared))
		kf_unlock(domain);
	return result;
}

/* ---- Opening the rest ---- */

int kf_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
	       void *context);
int kf_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
	       void *context);
int kf_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **counter,
		    void *context);
int kf_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context);
int kf_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
	       void *context);
int kf_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **set,
		void *context);

/* ---- av.c ---- */

bool kf_av_has(const struct kf_av *av, fi_addr_t addr);
int kf_av_bind(struct kf_av *av, struct kf_ep *ep);
void kf_av_on_peer(struct kcomm_ep *core, int peer, enum kcomm_peer_event event, void *ep);
kf_cold int kf_fail_addr(fi_addr_t addr);

/* kcomm's index for an address, or an error. */
kf_inline int kf_peer(const struct kf_ep *ep, fi_addr_t addr)
{
	return likely(addr < ep->peer_count && ep->peers[addr] >= 0) ? ep->peers[addr] :
								       kf_fail_addr(addr);
}

/* ---- eq.c ---- */

/* Counts an endpoint that was bound (1) or closed (-1). */
void kf_eq_use(struct kf_eq *eq, int change);
/* An event about fid, to post or else to free(). NULL if there is no memory. */
struct kf_event *kf_event_new(uint32_t kind, struct fid *fid);
void kf_eq_post(struct kf_eq *eq, struct kf_event *event);
int kf_eq_trywait(struct kf_eq *eq);

/* ---- mr.c ---- */

extern struct fi_ops_mr kf_mr_ops;
/* Registers the domain's regions with a new endpoint. */
int kf_regions_expose(struct kf_ep *ep);
/* For an endpoint that closes. */
void kf_regions_forget(struct kf_ep *ep);

/* ---- cq.c and counter.c ---- */

int kf_cq_trywait(struct kf_cq *cq);
int kf_counter_trywait(struct kf_counter *counter);

#endif
