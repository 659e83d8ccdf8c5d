/* SPDX-License-Identifier: MIT */
/* An endpoint, and the way into it that every public call takes. */
#ifndef KC_CORE_EP_H
#define KC_CORE_EP_H

#include <pthread.h>

#include "core/match.h"
#include "core/upper.h"
#include "core/work.h"
#include "mem/device.h"
#include "util/log.h"

/* Reasons for a call to leave its fast path. */
enum {
	KC_SHARED = 1 << 0, /* thread-safe */
	KC_FORKED = 1 << 1,
	KC_CLOSING = 1 << 2,
};

struct kc_am_slot {
	kcomm_am_handler *handler;
	void *context;
	struct kc_list waiting;
	struct kc_list due; /* on the endpoint's list while it has both */
};

/* Only for a thread-safe endpoint. See lock.c. */
struct kc_lock {
	void *owner; /* the holder's thread pointer, or NULL */
	unsigned depth;
	unsigned wanted; /* threads trying to get in */
	unsigned shy; /* turns for which waiters leave it free even so, since others use it */
	unsigned entries;
	uint32_t rousings; /* the followers' futex */
	bool followers;
	bool leader; /* a thread is asleep on the descriptor */
	bool leader_roused;
	uint64_t events; /* the endpoint's, when other threads were last told */
};

struct kc_network {
	bool tried;
	bool open;
	bool polled; /* else it is only listened to, whenever sockets are */
	struct kc_list readable; /* peers */
	struct kc_list done; /* transfers */
};

/* See device.c. */
struct kc_devices {
	bool used;
	bool stalled; /* a packet has had to stay where it is since the last sleep */
	struct kc_list all;
	struct kc_list gates;
	struct kc_device_news news;
	uint64_t happened; /* as of since_ns */
	int64_t since_ns;
};

struct kcomm_ep {
	/* What the fast paths touch. */
	unsigned fast_peers; /* peers.count, or 0 while mode is not 0 */
	uint8_t mode;
	bool in_handler;
	bool batched; /* a network holds packets back */
	bool chores; /* progress has more to do than to read rings */
	bool quiet; /* handlers must wait */
	unsigned until_tick; /* polls until the clock is read */
	unsigned patience; /* empty polls between a wait's looks at the clock */
	uint64_t events; /* goes up whenever anything advances */
	uint64_t completed;
	struct kc_stats *stats;
	struct kc_match match;
	struct kc_peers peers;
	struct kc_shm shm;

	struct kc_network network;
	struct kc_upper upper;
	struct kc_works works;
	struct kc_req *due_first; /* requests whose handlers have yet to run */
	struct kc_req *due_last;
	struct kc_req *spare_reqs;
	unsigned spare_req_count;
	struct kc_message *spare_messages;
	size_t spare_message_bytes;
	struct kc_ids claims; /* of struct kc_message */
	struct kc_list filling; /* peers */
	struct kc_list am_due;
	bool in_am;

	/* Credit: see credit.h. */
	size_t pooled;
	struct kc_list holding;

	/* Progress and sleep. */
	int epoll_fd;
	int wake_fd;
	int timer_fd;
	bool woken; /* by kcomm_wake() */
	unsigned wakers; /* threads that are still inside it */
	bool armed; /* by kcomm_arm() */
	bool disturbed; /* what a sleeper arranged may no longer hold */
	bool needs_service;
	bool needs_weeding;
	bool check_lonely;
	int shortage; /* why progress is stuck, if it is */
	int64_t recall_ns; /* when a transport wants service, or 0 */
	int64_t timer_ns;
	int64_t tick_ns;
	int64_t serviced_ns;
	uint64_t tick_events;
	unsigned yields;
	uint8_t long_yields; /* a bit for each recent one */
	long switches;
	int64_t no_yield_until_ns;
	uint64_t user_waits;

	struct kc_heap heap;
	struct kc_regions *regions;
	struct kc_grants *grants; /* NULL without the module */
	struct kc_pin_cache *pin_cache;
	struct kc_attachments *attachments;
	struct kc_list commanding; /* works whose commands the poller has */
	struct kc_list cqs;
	struct kc_list counters;
	struct kc_devices devices;

	int rank;
	int ranks;
	int local_rank;
	int local_ranks;
	bool in_job;
	struct kcomm_attr attr;
	struct kc_settings settings;
	struct kc_address address;
	struct kc_transport *transports[KC_TRANSPORT_COUNT];
	unsigned transport_count;
	struct kc_status_page *status;
	int status_fd;
	struct kc_list of_process;

	kc_line_aligned struct kc_lock lock;
	kc_line_aligned pthread_t thread;
	bool has_thread;
	bool stop_thread;

	struct kc_am_slot am[KCOMM_AM_IDS];
};

/* endpoint.c */
int kc_attr_read(struct kcomm_attr *attr, const struct kcomm_attr *given);
/* An endpoint with no peers yet. */
int kc_ep_create(const struct kcomm_attr *attr, struct kcomm_ep **ep);
/* Gives it its peers, itself among them, and starts its thread. */
int kc_ep_start(struct kcomm_ep *ep, const struct kc_address *addresses, int rank, int ranks);
void kc_ep_destroy(struct kcomm_ep *ep);

/* job.c */
struct kc_boot;
/* Makes an endpoint whose peers are boot's ranks. */
int kc_job_join(struct kc_boot *boot, const struct kcomm_attr *attr, bool in_job,
		struct kcomm_ep **ep);

/* lock.c */
int kc_enter_slow(struct kcomm_ep *ep);
void kc_unlock(struct kcomm_ep *ep);
/* Tells sleeping threads, if anything has happened since they fell asleep. */
void kc_rouse(struct kcomm_ep *ep);
/* In a wait, maybe for only one request: lets other threads in. True if something happened. */
bool kc_give_way(struct kcomm_ep *ep, const struct kc_req *only);

/* network.c */
void kc_network_flush(struct kcomm_ep *ep);

/* status.c */
int kc_status_open(struct kcomm_ep *ep);
void kc_status_close(struct kcomm_ep *ep);
/* Notes what is awaited, reqs first, and what lies unmatched. */
void kc_status_note(struct kcomm_ep *ep, struct kc_req *reqs, size_t count);

/* thread.c */
int kc_thread_start(struct kcomm_ep *ep);
void kc_thread_stop(struct kcomm_ep *ep);

#define kc_fail_null(name) kc_fail(-EINVAL, "%s is NULL", name)

/* Checks ep and takes its lock, which a handler may take again. */
kc_inline int kc_enter(struct kcomm_ep *ep)
{
	if (unlikely(!ep))
		return kc_fail_null("ep");
	return likely(!ep->mode) ? 0 : kc_enter_slow(ep);
}

/* Returns result. */
kc_inline int kc_leave(struct kcomm_ep *ep, int result)
{
	if (unlikely(ep->mode & KC_SHARED))
		kc_unlock(ep);
	return result;
}

/* No call that may wait returns with packets held back, even if it never has to poll. */
kc_inline void kc_send_batched(struct kcomm_ep *ep)
{
	if (unlikely(ep->batched))
		kc_network_flush(ep);
}

/* For a call that progresses. */
kc_inline int kc_enter_to_wait(struct kcomm_ep *ep)
{
	int err = kc_enter(ep);

	if (unlikely(err))
		return err;
	if (unlikely(ep->in_handler))
		return kc_leave(ep,
				kc_fail(-EDEADLK, "a handler may post, but not wait or progress"));
	kc_send_batched(ep);
	return 0;
}

kc_inline void kc_chore(struct kcomm_ep *ep)
{
	ep->chores = true;
	ep->disturbed = true;
}

/* The peer, if it has been used and the call needs no lock; else NULL. */
kc_inline struct kc_peer *kc_fast_peer(struct kcomm_ep *ep, int index)
{
	return likely(ep && (unsigned)index < ep->fast_peers) ? ep->peers.peers[index] : NULL;
}

#endif
