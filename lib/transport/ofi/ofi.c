// SPDX-License-Identifier: MIT
/* libfabric as a carrier: one reliable, unconnected endpoint and one completion queue. */
#include "transport/ofi/choose.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "transport/carrier/carrier.h"
#include "util/plugin.h"

#define BATCH 16
#define INBOXES_LEN (KC_OFI_INBOXES * sizeof(struct inbox))

_Static_assert(offsetof(struct kc_errand, scratch) == 0 &&
		       sizeof(struct fi_context2) <= offsetof(struct kc_errand, kind),
	       "an errand is its own context");

struct inbox {
	struct fi_context2 context;
	struct inbox *next_idle;
	char bytes[KC_CARRIER_MESSAGE_MAX] __attribute__((aligned(KC_LINE)));
};

struct name {
	char provider[60];
	uint32_t format;
	char address[256];
};

struct ofi {
	struct kc_carrier carrier;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *ep;
	struct inbox *inboxes;
	struct inbox *idle; /* not posted */
	void *inboxes_mr;
	size_t inject_max;
	uint64_t tag_mask;
	uint64_t keys;
	struct name name;
};

static struct ofi *ofi_of(struct kc_carrier *carrier)
{
	return container_of(carrier, struct ofi, carrier);
}

/* ---- Memory ---- */

static void ofi_release(void *mr)
{
	fi_close(&((struct fid_mr *)mr)->fid);
}

static int ofi_enrol(struct kc_carrier *carrier, void *buf, size_t len, bool written,
		     void **registration)
{
	struct ofi *ofi = ofi_of(carrier);
	int mode = ofi->info->domain_attr->mr_mode, err;
	struct fid_mr *mr = NULL;

	if (!(mode & FI_MR_LOCAL))
		return 0;
	err = fi_mr_reg(ofi->domain, buf, len, written ? FI_RECV : FI_SEND, 0,
			mode & FI_MR_PROV_KEY ? 0 : ++ofi->keys, 0, &mr, NULL);
	if (err)
		return kc_fail(-ENOMEM,
			       "cannot register %zu KiB: %s; see RLIMIT_MEMLOCK (ulimit -l)",
			       len / KC_KIB, fi_strerror(-err));
	if (mode & FI_MR_ENDPOINT)
		err = fi_mr_bind(mr, &ofi->ep->fid, 0) ?: fi_mr_enable(mr);
	if (err) {
		ofi_release(mr);
		return kc_fail(-ENOMEM, "cannot bind registered memory: %s", fi_strerror(-err));
	}
	*registration = mr;
	return 0;
}

static void *descriptor(void *mr)
{
	return mr ? fi_mr_desc(mr) : NULL;
}

/* ---- Peers ---- */

static const char *ofi_connect(struct kc_carrier *carrier, struct kc_route *route,
			       const void *bytes, size_t len)
{
	struct ofi *ofi = ofi_of(carrier);
	const struct name *name = bytes;

	if (len != sizeof(*name) || memcmp(name, &ofi->name, offsetof(struct name, address)) != 0)
		return "it has another provider, or another kind of address";
	if (fi_av_insert(ofi->av, name->address, 1, &route->number, 0, NULL) != 1)
		return "the provider does not take its address";
	return NULL;
}

static void ofi_disconnect(struct kc_carrier *carrier, struct kc_route *route)
{
	fi_av_remove(ofi_of(carrier)->av, &route->number, 1, 0);
}

/* ---- Errands ---- */

static ssize_t start_errand(struct ofi *ofi, struct kc_errand *errand)
{
	void *desc = descriptor(errand->registration);
	fi_addr_t peer = errand->route->number;
	uint64_t tag = errand->tag & ofi->tag_mask;

	if (errand->kind == KC_ERRAND_MESSAGE)
		return fi_send(ofi->ep, errand->buf, errand->len, desc, peer, errand);
	if (errand->kind == KC_ERRAND_SEND)
		return fi_tsend(ofi->ep, errand->buf, errand->len, desc, peer, tag, errand);
	return fi_trecv(ofi->ep, errand->buf, errand->len, desc, FI_ADDR_UNSPEC, tag, 0, errand);
}

static bool ofi_post(struct kc_carrier *carrier, struct kc_errand *errand)
{
	struct ofi *ofi = ofi_of(carrier);
	bool injected = errand->kind == KC_ERRAND_MESSAGE && errand->len <= ofi->inject_max;
	ssize_t err = injected ?
			      fi_inject(ofi->ep, errand->buf, errand->len, errand->route->number) :
			      start_errand(ofi, errand);

	if (err == -FI_EAGAIN)
		return false;
	if (err || injected)
		kc_carrier_complete(errand, err ? fi_strerror((int)-err) : NULL);
	return true;
}

static void ofi_cancel(struct kc_carrier *carrier, struct kc_errand *errand)
{
	fi_cancel(&ofi_of(carrier)->ep->fid, errand);
}

/* ---- Completions ---- */

static ssize_t post_inboxes(struct ofi *ofi)
{
	for (; ofi->idle; ofi->idle = ofi->idle->next_idle) {
		ssize_t err = fi_recv(ofi->ep, ofi->idle->bytes, sizeof(ofi->idle->bytes),
				      descriptor(ofi->inboxes_mr), FI_ADDR_UNSPEC, ofi->idle);

		if (err)
			return err;
	}
	return 0;
}

static void complete(struct ofi *ofi, void *context, size_t len, const char *failure)
{
	struct inbox *inbox = context;

	if ((uintptr_t)context - (uintptr_t)ofi->inboxes >= INBOXES_LEN) {
		kc_carrier_complete(context, failure);
		return;
	}
	if (!failure)
		kc_carrier_hear(&ofi->carrier, inbox->bytes, len);
	inbox->next_idle = ofi->idle;
	ofi->idle = inbox;
}

static kc_cold bool take_failure(struct ofi *ofi)
{
	struct fi_cq_err_entry entry = { 0 };

	if (fi_cq_readerr(ofi->cq, &entry, 0) != 1)
		return false;
	/* An inject has no context. What it carried is sent again if it stays unanswered. */
	if (entry.op_context)
		complete(ofi, entry.op_context, 0, fi_strerror(abs(entry.err)));
	return true;
}

static bool ofi_poll(struct kc_carrier *carrier)
{
	struct ofi *ofi = ofi_of(carrier);
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count;

	/* Only now, so that an answer did not have to wait for it. */
	post_inboxes(ofi);
	count = fi_cq_read(ofi->cq, entries, BATCH);
	for (ssize_t i = 0; i < count; i++)
		complete(ofi, entries[i].op_context, entries[i].len, NULL);
	return count > 0 || (count == -FI_EAVAIL && take_failure(ofi));
}

static bool ofi_arm(struct kc_carrier *carrier)
{
	struct ofi *ofi = ofi_of(carrier);

	post_inboxes(ofi);
	return fi_trywait(ofi->fabric, &(struct fid *){ &ofi->cq->fid }, 1) != -FI_EAGAIN;
}

/* ---- Opening and closing ---- */

static int check(struct ofi *ofi, ssize_t err, const char *what)
{
	if (!err)
		return 0;
	return kc_fail(-ENODEV, "libfabric's provider %s cannot %s: %s",
		       ofi->info->fabric_attr->prov_name, what, fi_strerror((int)-err));
}

static int open_queue(struct ofi *ofi)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD };

	/* Even unused, a descriptor makes some providers slower. */
	if (ofi->carrier.config->settings->spin_ns != KCOMM_FOREVER &&
	    !fi_cq_open(ofi->domain, &attr, &ofi->cq, NULL))
		return fi_control(&ofi->cq->fid, FI_GETWAIT, &ofi->carrier.fd);
	kc_log(KCOMM_LOG_DEBUG, "a sleeper has to poll %s, which has no descriptor",
	       ofi->info->fabric_attr->prov_name);
	attr.wait_obj = FI_WAIT_NONE;
	return fi_cq_open(ofi->domain, &attr, &ofi->cq, NULL);
}

static int open_endpoint(struct ofi *ofi)
{
	struct fi_av_attr av = { .type = ofi->info->domain_attr->av_type };
	int err = fi_fabric(ofi->info->fabric_attr, &ofi->fabric, NULL);

	err = err ?: fi_domain(ofi->fabric, ofi->info, &ofi->domain, NULL);
	err = err ?: open_queue(ofi);
	err = err ?: fi_av_open(ofi->domain, &av, &ofi->av, NULL);
	err = err ?: fi_endpoint(ofi->domain, ofi->info, &ofi->ep, NULL);
	err = err ?: fi_ep_bind(ofi->ep, &ofi->cq->fid, FI_TRANSMIT | FI_RECV);
	err = err ?: fi_ep_bind(ofi->ep, &ofi->av->fid, 0);
	err = err ?: fi_enable(ofi->ep);
	err = err   ?:
		      fi_getname(&ofi->ep->fid, ofi->name.address,
				 &(size_t){ sizeof(ofi->name.address) });
	return check(ofi, err, "open an endpoint");
}

static int open_inboxes(struct ofi *ofi)
{
	void *pages =
		mmap(NULL, INBOXES_LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t count = kc_min(KC_OFI_INBOXES, ofi->info->rx_attr->size / 2);

	if (pages == MAP_FAILED)
		return kc_fail_errno("map buffers for libfabric");
	ofi->inboxes = pages;
	for (size_t i = 0; i < count; i++) {
		ofi->inboxes[i].next_idle = ofi->idle;
		ofi->idle = &ofi->inboxes[i];
	}
	return ofi_enrol(&ofi->carrier, pages, INBOXES_LEN, true, &ofi->inboxes_mr) ?:
		       check(ofi, post_inboxes(ofi), "post a receive");
}

static int ofi_open(struct kc_carrier *carrier)
{
	struct ofi *ofi = ofi_of(carrier);
	int err = kc_ofi_choose(carrier->config, &ofi->info);
	uint64_t tag_format;

	if (err)
		return err;
	kc_log(KCOMM_LOG_DEBUG, "ofi uses %s on %s", ofi->info->fabric_attr->prov_name,
	       ofi->info->domain_attr->name);
	tag_format = ofi->info->ep_attr->mem_tag_format;
	ofi->tag_mask = tag_format ? UINT64_MAX >> __builtin_clzll(tag_format) : UINT64_MAX;
	ofi->inject_max = ofi->info->tx_attr->inject_size;
	snprintf(ofi->name.provider, sizeof(ofi->name.provider), "%s",
		 ofi->info->fabric_attr->prov_name);
	ofi->name.format = ofi->info->addr_format;
	carrier->name = &ofi->name;
	carrier->name_len = sizeof(ofi->name);
	carrier->send_max = ofi->info->ep_attr->max_msg_size;
	return open_endpoint(ofi) ?: open_inboxes(ofi);
}

static void ofi_close(struct kc_carrier *carrier)
{
	struct ofi *ofi = ofi_of(carrier);
	/* Memory that is bound to the endpoint has to go before it; any other outlives its receives. */
	bool bound = ofi->info && ofi->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
	void *objects[] = { bound ? ofi->inboxes_mr : NULL,
			    ofi->ep,
			    bound ? NULL : ofi->inboxes_mr,
			    ofi->av,
			    ofi->cq,
			    ofi->domain,
			    ofi->fabric };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		if (objects[i])
			fi_close(objects[i]); /* each begins with its fid */
	if (ofi->inboxes)
		munmap(ofi->inboxes, INBOXES_LEN);
	fi_freeinfo(ofi->info);
	free(ofi);
}

static const struct kc_carrier_ops ops = {
	.open = ofi_open,
	.close = ofi_close,
	.connect = ofi_connect,
	.disconnect = ofi_disconnect,
	.post = ofi_post,
	.cancel = ofi_cancel,
	.poll = ofi_poll,
	.arm = ofi_arm,
	.enrol = ofi_enrol,
	.release = ofi_release,
};

static int open_transport(const struct kc_transport_config *config, struct kc_transport **transport)
{
	struct ofi *ofi = calloc(1, sizeof(*ofi));

	if (!ofi)
		return kc_fail_errno("allocate a transport");
	ofi->carrier =
		(struct kc_carrier){ .ops = &ops,
				     .id = KC_TRANSPORT_OFI,
				     .counters = KC_CARRIER_COUNTERS(config->status->stats, ofi),
				     .fd = -1 };
	return kc_carrier_open(&ofi->carrier, config, transport);
}

const void *const kc_plugin_table = &(const struct kc_network_plugin){ open_transport };
