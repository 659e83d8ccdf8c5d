// SPDX-License-Identifier: MIT
/* Counters. kcomm's belong to one endpoint and cannot be set, so these are counted here. */
#include <stdlib.h>

#include "op.h"

static struct kf_counter *counter_of(struct fid_cntr *fid)
{
	return (struct kf_counter *)fid;
}

static uint64_t look(struct kf_counter *counter, const uint64_t *value)
{
	kf_enter(counter->watch.domain);
	kf_progress(&counter->watch);
	counter->seen = counter->count + counter->errors;
	return kf_leave(counter->watch.domain, (ssize_t)*value);
}

static uint64_t counter_read(struct fid_cntr *fid)
{
	return look(counter_of(fid), &counter_of(fid)->count);
}

static uint64_t counter_readerr(struct fid_cntr *fid)
{
	return look(counter_of(fid), &counter_of(fid)->errors);
}

static int change(struct kf_counter *counter, uint64_t *value, bool add, uint64_t amount)
{
	kf_enter(counter->watch.domain);
	*value = (add ? *value : 0) + amount;
	if (counter->watch.armed)
		kf_watch_rouse(&counter->watch);
	return (int)kf_leave(counter->watch.domain, 0);
}

static int counter_add(struct fid_cntr *fid, uint64_t amount)
{
	return change(counter_of(fid), &counter_of(fid)->count, true, amount);
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
	return change(counter_of(fid), &counter_of(fid)->count, false, value);
}

static int counter_adderr(struct fid_cntr *fid, uint64_t amount)
{
	return change(counter_of(fid), &counter_of(fid)->errors, true, amount);
}

static int counter_seterr(struct fid_cntr *fid, uint64_t value)
{
	return change(counter_of(fid), &counter_of(fid)->errors, false, value);
}

struct goal {
	struct kf_counter *counter;
	uint64_t threshold;
	uint64_t errors; /* when the wait began */
};

static bool is_reached(void *arg)
{
	struct goal *goal = arg;

	return goal->counter->count >= goal->threshold || goal->counter->errors != goal->errors;
}

static int counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout_ms)
{
	struct kf_counter *counter = counter_of(fid);
	struct goal goal = { counter, threshold, 0 };
	int err;

	kf_enter(counter->watch.domain);
	goal.errors = kf_leave(counter->watch.domain, (ssize_t)counter->errors);
	err = kf_watch_wait(&counter->watch, is_reached, &goal, timeout_ms);
	if (!err && counter->count < threshold)
		err = -FI_EAVAIL;
	return (int)kf_leave(counter->watch.domain, err);
}

/* News is reported once, whether or not the caller goes on to read it. */
static bool has_news(void *arg)
{
	struct kf_counter *counter = arg;
	uint64_t seen = counter->seen;

	counter->seen = counter->count + counter->errors;
	return counter->seen != seen;
}

int kf_counter_trywait(struct kf_counter *counter)
{
	return kf_watch_trywait(&counter->watch, has_news, counter);
}

static int counter_control(struct fid *fid, int command, void *arg)
{
	return kf_wait_control(((struct kf_counter *)fid)->watch.fd, command, arg);
}

static int counter_close(struct fid *fid)
{
	struct kf_counter *counter = (struct kf_counter *)fid;
	struct kf_domain *domain = counter->watch.domain;
	int err;

	kf_enter(domain);
	err = kf_watch_close(&counter->watch);
	if (!err) {
		domain->users--;
		free(counter);
	}
	return (int)kf_leave(domain, err);
}

static struct fi_ops fid_ops = KF_FID_OPS(counter_close, KF_UNSUPPORTED, counter_control);

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(counter_ops),
	.read = counter_read,
	.readerr = counter_readerr,
	.add = counter_add,
	.set = counter_set,
	.wait = counter_wait,
	.adderr = counter_adderr,
	.seterr = counter_seterr,
};

int kf_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **out,
		    void *context)
{
	struct kf_counter *counter;
	int err;

	if (attr && (attr->events != FI_CNTR_EVENTS_COMP || attr->flags))
		return kf_fail(-FI_ENOSYS, "a counter counts completions, and takes no flags");
	counter = calloc(1, sizeof(*counter));
	if (!counter)
		return -FI_ENOMEM;
	err = kf_watch_open(&counter->watch, (struct kf_domain *)domain,
			    attr ? attr->wait_obj : FI_WAIT_NONE);
	if (err) {
		free(counter);
		return err;
	}
	counter->fid = (struct fid_cntr){ { FI_CLASS_CNTR, context, &fid_ops }, &counter_ops };
	kf_domain_use(counter->watch.domain, 1);
	*out = &counter->fid;
	return 0;
}
