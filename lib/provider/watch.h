/* SPDX-License-Identifier: MIT */
/* A watch is the endpoints that a queue, a counter or the progress thread drives and sleeps on. */
#ifndef KF_WATCH_H
#define KF_WATCH_H

#include <rdma/fi_eq.h>
#include <stdbool.h>
#include <sys/queue.h>

struct kf_domain;
struct kf_ep;

struct kf_watch {
	struct kf_domain *domain;
	struct kf_ep **eps;
	size_t count;
	bool armed; /* somebody may be asleep on fd, and must be roused for news */
	bool sleeping; /* a thread is inside poll() on it */
	int fd; /* an epoll set of rouse_fd and each endpoint's descriptor; or -1 */
	int rouse_fd;
	LIST_ENTRY(kf_watch) of_domain;
};

/* Whether a wait is over. It is called inside the domain. */
typedef bool kf_ready(void *arg);

/* An error for a kind of wait object that a descriptor cannot stand for. */
int kf_wait_check(enum fi_wait_obj kind);
int kf_watch_open(struct kf_watch *watch, struct kf_domain *domain, enum fi_wait_obj kind);
/* -FI_EBUSY while it has endpoints. */
int kf_watch_close(struct kf_watch *watch);
/* FI_GETWAIT and FI_GETWAITOBJ, for a descriptor that may be -1. */
int kf_wait_control(int fd, int command, void *arg);

/* Adding twice, and removing what is not there, do nothing. */
int kf_watch_add(struct kf_watch *watch, struct kf_ep *ep);
void kf_watch_remove(struct kf_watch *watch, struct kf_ep *ep);

/* Makes the descriptor of an armed watch readable. */
void kf_watch_rouse(struct kf_watch *watch);
/* The same whether or not it is armed, from any thread and with no lock. */
int kf_watch_signal(struct kf_watch *watch);

/* These three are called from outside the domain. */
int kf_watch_trywait(struct kf_watch *watch, kf_ready *is_ready, void *arg);
/* Returns inside the domain, with 0 or an error such as -FI_ETIMEDOUT. */
int kf_watch_wait(struct kf_watch *watch, kf_ready *is_ready, void *arg, int timeout_ms);
/* The body of a domain's progress thread. */
void *kf_watch_serve(void *domain);

/* A negative timeout is for ever, in both. */
int64_t kf_deadline_ns(int timeout_ms);
int kf_timeout_ms(int64_t deadline_ns);

#endif
