// SPDX-License-Identifier: MIT
/* The entry point, the fabric, and how failures are told. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "provider.h"

#define NEWEST_API FI_VERSION(2, 0xffff)

ssize_t kf_unsupported(void)
{
	return -FI_ENOSYS;
}

int kf_fail(int error, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	FI_WARN(&kf_provider, FI_LOG_CORE, "%s\n", text);
	return error;
}

int kf_fail_core(int error)
{
	return error == -EAGAIN ? error : kf_fail(error, "%s", kcomm_last_error());
}

const char *kf_error_text(int error, char *buf, size_t len)
{
	const char *text = fi_strerror(error);

	if (!buf || !len)
		return text;
	snprintf(buf, len, "%s", text);
	return buf;
}

bool kf_copy_out(void *to, size_t *room, const void *from, size_t len)
{
	bool fits = *room >= len;

	if (*room)
		memcpy(to, from, fits ? len : *room);
	*room = len;
	return fits;
}

static int trywait_one(struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return kf_cq_trywait((struct kf_cq *)fid);
	case FI_CLASS_CNTR:
		return kf_counter_trywait((struct kf_counter *)fid);
	case FI_CLASS_EQ:
		return kf_eq_trywait((struct kf_eq *)fid);
	default:
		return kf_fail(-FI_EINVAL, "fi_trywait() takes only queues and counters");
	}
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++)
		err = trywait_one(fids[i]);
	return err;
}

static int fabric_close(struct fid *fid)
{
	struct kf_fabric *fabric = (struct kf_fabric *)fid;

	if (__atomic_load_n(&fabric->users, __ATOMIC_ACQUIRE))
		return kf_fail(-FI_EBUSY, "the fabric still has a domain or an event queue");
	free(fabric);
	return 0;
}

static struct fi_ops fid_ops = KF_FID_OPS(fabric_close, KF_UNSUPPORTED, KF_UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = kf_domain_open,
	.passive_ep = KF_UNSUPPORTED,
	.eq_open = kf_eq_open,
	.wait_open = KF_UNSUPPORTED,
	.trywait = fabric_trywait,
	.domain2 = KF_UNSUPPORTED,
};

static int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context)
{
	struct kf_fabric *fabric = calloc(1, sizeof(*fabric));

	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fid_ops };
	fabric->fid.ops = &fabric_ops;
	*out = &fabric->fid;
	return 0;
}

struct fi_provider kf_provider = { .name = KF_NAME, .getinfo = kf_getinfo, .fabric = fabric_open };

struct fi_provider *fi_prov_ini(void);

FI_EXT_INI
{
	char *rest;
	unsigned long major = strtoul(kcomm_version(), &rest, 10);

	kf_provider.version = FI_VERSION(major, strtoul(rest + 1, NULL, 10));
	/* Tables carry their size, so one build serves newer libraries than its headers. */
	kf_provider.fi_version = fi_version() < NEWEST_API ? fi_version() : NEWEST_API;
	return &kf_provider;
}
