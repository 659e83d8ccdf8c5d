// SPDX-License-Identifier: MIT
/* A domain: its lock, and its progress thread. */
#include <signal.h>
#include <stdlib.h>

#include "transfer.h"

void kf_unlock(struct kf_domain *domain)
{
	domain->calls++;
	while (!LIST_EMPTY(&domain->armed))
		kf_watch_rouse(LIST_FIRST(&domain->armed));
	pthread_mutex_unlock(&domain->lock);
}

void kf_domain_use(struct kf_domain *domain, int change)
{
	kf_enter(domain);
	domain->users += change;
	kf_leave(domain, 0);
}

static int start_thread(struct kf_domain *domain)
{
	sigset_t all, old;

	/* The program's signals are for the program's threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errno = pthread_create(&domain->thread, NULL, kf_watch_serve, domain);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (errno)
		return kf_fail(-errno, "cannot start the progress thread: %m");
	domain->has_thread = true;
	pthread_setname_np(domain->thread, "kcomm-progress");
	return 0;
}

static int domain_close(struct fid *fid)
{
	struct kf_domain *domain = (struct kf_domain *)fid;

	kf_enter(domain);
	domain->closing = !domain->users;
	if (!kf_leave(domain, domain->closing))
		return kf_fail(-FI_EBUSY, "the domain still has open objects");
	if (domain->has_thread)
		pthread_join(domain->thread, NULL);
	kf_watch_close(&domain->all);
	kf_ops_release(domain);
	__atomic_fetch_sub(&domain->fabric->users, 1, __ATOMIC_RELEASE);
	free(domain);
	return 0;
}

/* Nothing in a domain ends later than its call, so its event queue would stay empty. */
static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	if (flags)
		return kf_fail(-FI_EBADFLAGS, "memory is not registered asynchronously");
	return eq->fclass == FI_CLASS_EQ ? 0 : -FI_EINVAL;
}

static struct fi_ops fid_ops = KF_FID_OPS(domain_close, domain_bind, KF_UNSUPPORTED);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = kf_av_open,
	.cq_open = kf_cq_open,
	.endpoint = kf_ep_open,
	.scalable_ep = KF_UNSUPPORTED,
	.cntr_open = kf_counter_open,
	.poll_open = KF_UNSUPPORTED,
	.stx_ctx = KF_UNSUPPORTED,
	.srx_ctx = KF_UNSUPPORTED,
	.query_atomic = kf_query_atomic,
	.query_collective = kf_query_collective,
	.endpoint2 = KF_UNSUPPORTED,
};

int kf_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out,
		   void *context)
{
	struct kf_domain *domain;
	bool automatic;
	int err;

	if (!info || !info->domain_attr)
		return kf_fail(-FI_EINVAL, "a domain needs the info that fi_getinfo() gave");
	automatic = info->domain_attr->data_progress == FI_PROGRESS_AUTO;
	domain = malloc(sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	*domain = (struct kf_domain){
		.fid = { { FI_CLASS_DOMAIN, context, &fid_ops }, &domain_ops, &kf_mr_ops },
		.shared = automatic || info->domain_attr->threading != FI_THREAD_DOMAIN,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.woken = PTHREAD_COND_INITIALIZER,
		.fabric = (struct kf_fabric *)fabric,
	};
	err = kf_watch_open(&domain->all, domain, automatic ? FI_WAIT_FD : FI_WAIT_NONE);
	if (!err && automatic && (err = start_thread(domain)))
		kf_watch_close(&domain->all);
	if (err) {
		free(domain);
		return err;
	}
	__atomic_fetch_add(&domain->fabric->users, 1, __ATOMIC_RELAXED);
	*out = &domain->fid;
	return 0;
}
