// SPDX-License-Identifier: MIT
/* Says what the provider offers, to those who asked for it and whose hints it can meet. */
#include <dlfcn.h>
#include <stdlib.h>

#include "provider.h"

#define KINDS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_COLLECTIVE)
#define MESSAGE_WAYS (FI_SEND | FI_RECV)
#define ACCESS_WAYS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define REACH (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define RECV_CAPS (FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE)
#define CAPS (KINDS | MESSAGE_WAYS | ACCESS_WAYS | REACH | RECV_CAPS)
#define TX_CAPS (KINDS | FI_SEND | FI_READ | FI_WRITE)
#define RX_CAPS (KINDS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | RECV_CAPS)
#define ORDERS                                                                          \
	(FI_ORDER_SAS | KF_SEND_AFTER_ACCESS | KF_ACCESS_AFTER_SEND | KF_ACCESS_ORDER | \
	 KF_RMA_ORDER | KF_ATOMIC_ORDER)

/* Two values of mr_mode from before it was a set of bits. Newer headers warn of their names. */
#define MR_BASIC 1
#define MR_SCALABLE 2

#define OBJECTS_MAX 1024 /* for callers that plan; only descriptors and memory limit them */

/* The only source address: an endpoint's own is drawn when it is opened. */
static const uint8_t any_address[KCOMM_ADDRESS_LEN];

static const struct fi_tx_attr tx_offer = { .inject_size = KCOMM_EAGER_LEN,
					    .size = KF_QUEUE_SIZE,
					    .iov_limit = KF_IOV_MAX,
					    .rma_iov_limit = KF_IOV_MAX };

static const struct fi_rx_attr rx_offer = { .size = KF_QUEUE_SIZE, .iov_limit = KF_IOV_MAX };

static const struct fi_ep_attr ep_offer = { .type = FI_EP_RDM,
					    .protocol_version = 1,
					    .max_msg_size = SSIZE_MAX,
					    .max_order_raw_size = SSIZE_MAX,
					    .max_order_war_size = SSIZE_MAX,
					    .max_order_waw_size = SSIZE_MAX,
					    .mem_tag_format = 0xaaaaaaaaaaaaaaaa,
					    .tx_ctx_cnt = 1,
					    .rx_ctx_cnt = 1 };

static const struct fi_domain_attr domain_offer = { .name = KF_NAME,
						    .threading = FI_THREAD_SAFE,
						    .control_progress = FI_PROGRESS_AUTO,
						    .data_progress = FI_PROGRESS_MANUAL,
						    .resource_mgmt = FI_RM_ENABLED,
						    .av_type = FI_AV_TABLE,
						    .mr_key_size = sizeof(uint64_t),
						    .cq_data_size = sizeof(uint64_t),
						    .cq_cnt = OBJECTS_MAX,
						    .ep_cnt = OBJECTS_MAX,
						    .tx_ctx_cnt = OBJECTS_MAX,
						    .rx_ctx_cnt = OBJECTS_MAX,
						    .max_ep_tx_ctx = 1,
						    .max_ep_rx_ctx = 1,
						    .cntr_cnt = OBJECTS_MAX,
						    .mr_iov_limit = 1,
						    .mr_cnt = INT_MAX };

/* ---- Whether it was asked for ---- */

static bool lists(const char *list, const char *separators, const char *item, size_t len)
{
	for (size_t span; list && *list; list += span + strspn(list + span, separators)) {
		span = strcspn(list, separators);
		if (span >= len && !strncasecmp(list, item, len) &&
		    len + strspn(list + len, "/") == span)
			return true;
	}
	return false;
}

static bool names_it(const char *list)
{
	return list && *list != '^' && lists(list, ",; ", KF_NAME, strlen(KF_NAME));
}

static bool is_on_path(void)
{
	const char *path = getenv("FI_PROVIDER_PATH");
	size_t folder_len;
	Dl_info self;

	if (!path || !dladdr(&kf_provider, &self) || !strrchr(self.dli_fname, '/'))
		return false;
	folder_len = strrchr(self.dli_fname, '/') - self.dli_fname;
	while (folder_len && self.dli_fname[folder_len - 1] == '/')
		folder_len--;
	return lists(path, ":@+", self.dli_fname, folder_len) ||
	       lists(path, ":@+", self.dli_fname, strlen(self.dli_fname));
}

/* Open MPI prefers any provider to its own paths, so being installed must not be enough. */
static bool is_wanted(const struct fi_info *hints)
{
	return (hints && hints->fabric_attr && names_it(hints->fabric_attr->prov_name)) ||
	       names_it(getenv("FI_PROVIDER")) ||
	       names_it(getenv("OMPI_MCA_mtl_ofi_provider_include")) ||
	       names_it(getenv("OMPI_MCA_opal_common_ofi_provider_include")) || is_on_path();
}

/* ---- Hints: each of these returns the one that cannot be met, or NULL ---- */

static bool is_other_name(const char *name)
{
	return name && strcasecmp(name, KF_NAME);
}

static const char *unmet_tx(const struct fi_tx_attr *tx)
{
	if (tx->caps & ~CAPS || tx->op_flags & ~KF_TX_DEFAULTS)
		return "tx_attr's caps or op_flags";
	if (tx->msg_order & ~ORDERS || tx->comp_order)
		return "tx_attr's msg_order or comp_order";
	if (tx->inject_size > tx_offer.inject_size || tx->size > tx_offer.size)
		return "tx_attr's inject_size or size";
	if (tx->iov_limit > KF_IOV_MAX || tx->rma_iov_limit > KF_IOV_MAX)
		return "tx_attr's iov_limit or rma_iov_limit";
	return NULL;
}

static const char *unmet_rx(const struct fi_rx_attr *rx)
{
	if (rx->caps & ~CAPS || rx->op_flags & ~KF_RX_DEFAULTS)
		return "rx_attr's caps or op_flags";
	if (rx->msg_order & ~ORDERS || rx->comp_order)
		return "rx_attr's msg_order or comp_order";
	if (rx->size > rx_offer.size || rx->iov_limit > KF_IOV_MAX)
		return "rx_attr's size or iov_limit";
	return NULL;
}

static const char *unmet_ep(const struct fi_ep_attr *ep)
{
	if ((ep->type && ep->type != FI_EP_RDM) || ep->protocol || ep->protocol_version > 1)
		return "ep_attr's type or protocol";
	if (ep->tx_ctx_cnt > 1 || ep->rx_ctx_cnt > 1)
		return "shared contexts, or more than one each way";
	if (ep->max_msg_size > ep_offer.max_msg_size || ep->auth_key_size)
		return "ep_attr's max_msg_size or auth_key_size";
	return NULL;
}

static const char *unmet_domain(const struct fi_domain_attr *domain)
{
	if (is_other_name(domain->name) || domain->caps & ~REACH)
		return "domain_attr's name or caps";
	if (domain->mr_mode == MR_BASIC || domain->mr_iov_limit > 1 || domain->auth_key_size)
		return "domain_attr's mr_mode, mr_iov_limit or auth_key_size";
	if (domain->cq_data_size > domain_offer.cq_data_size)
		return "domain_attr's cq_data_size";
	if (domain->max_ep_tx_ctx > 1 || domain->max_ep_rx_ctx > 1 || domain->max_ep_stx_ctx ||
	    domain->max_ep_srx_ctx)
		return "shared contexts, or more than one each way";
	return NULL;
}

static const char *unmet(const struct fi_info *hints)
{
	const char *what = NULL;

	if (hints->caps & ~CAPS)
		return "caps";
	if (hints->addr_format || (hints->dest_addr && hints->dest_addrlen != KCOMM_ADDRESS_LEN))
		return "addr_format or dest_addr";
	if (hints->src_addr && (hints->src_addrlen != KCOMM_ADDRESS_LEN ||
				memcmp(hints->src_addr, any_address, KCOMM_ADDRESS_LEN)))
		return "a chosen src_addr";
	if (hints->fabric_attr && is_other_name(hints->fabric_attr->name))
		return "fabric_attr's name";
	if (hints->ep_attr)
		what = unmet_ep(hints->ep_attr);
	if (!what && hints->tx_attr)
		what = unmet_tx(hints->tx_attr);
	if (!what && hints->rx_attr)
		what = unmet_rx(hints->rx_attr);
	return !what && hints->domain_attr ? unmet_domain(hints->domain_attr) : what;
}

/* ---- The answer ---- */

static uint64_t grant(uint64_t caps)
{
	if (!(caps & KINDS))
		caps |= caps & ~REACH ? KINDS : CAPS & ~REACH;
	if (caps & (FI_MSG | FI_TAGGED | FI_COLLECTIVE) && !(caps & MESSAGE_WAYS))
		caps |= MESSAGE_WAYS;
	if (caps & (FI_RMA | FI_ATOMIC) && !(caps & ACCESS_WAYS))
		caps |= ACCESS_WAYS;
	return caps & REACH ? caps : caps | REACH;
}

static void follow_domain(struct fi_domain_attr *domain, const struct fi_domain_attr *hint)
{
	domain->domain = hint->domain;
	domain->threading = hint->threading ?: domain->threading;
	domain->control_progress = hint->control_progress ?: domain->control_progress;
	domain->data_progress = hint->data_progress ?: domain->data_progress;
	domain->resource_mgmt = hint->resource_mgmt ?: domain->resource_mgmt;
	domain->av_type = hint->av_type ?: domain->av_type;
	domain->mr_mode = hint->mr_mode == MR_SCALABLE ? MR_SCALABLE : 0;
}

/* Orders cost time, so a caller with hints gets only those that it names. */
static void follow(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t order = FI_ORDER_SAS;

	if (hints->tx_attr) {
		order |= hints->tx_attr->msg_order;
		info->tx_attr->op_flags = hints->tx_attr->op_flags;
	}
	if (hints->rx_attr) {
		order |= hints->rx_attr->msg_order;
		info->rx_attr->op_flags = hints->rx_attr->op_flags;
	}
	info->tx_attr->msg_order = info->rx_attr->msg_order = order;
	if (hints->ep_attr && hints->ep_attr->mem_tag_format)
		info->ep_attr->mem_tag_format = hints->ep_attr->mem_tag_format;
	if (hints->domain_attr)
		follow_domain(info->domain_attr, hints->domain_attr);
	if (hints->fabric_attr)
		info->fabric_attr->fabric = hints->fabric_attr->fabric;
	info->dest_addr = hints->dest_addr;
	info->dest_addrlen = hints->dest_addr ? KCOMM_ADDRESS_LEN : 0;
}

static int answer(const struct fi_info *hints, struct fi_info **out)
{
	struct fi_tx_attr tx = tx_offer;
	struct fi_rx_attr rx = rx_offer;
	struct fi_ep_attr ep = ep_offer;
	struct fi_domain_attr domain = domain_offer;
	struct fi_fabric_attr fabric = { .name = KF_NAME };
	struct fi_info info = { .caps = grant(hints ? hints->caps : 0),
				.src_addrlen = sizeof(any_address),
				.src_addr = (void *)any_address,
				.tx_attr = &tx,
				.rx_attr = &rx,
				.ep_attr = &ep,
				.domain_attr = &domain,
				.fabric_attr = &fabric };

	tx.caps = info.caps & TX_CAPS;
	rx.caps = info.caps & RX_CAPS;
	domain.caps = info.caps & REACH;
	tx.msg_order = rx.msg_order = ORDERS;
	if (hints)
		follow(&info, hints);
	*out = fi_dupinfo(&info);
	return *out ? 0 : -FI_ENOMEM;
}

int kf_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	const char *what = hints ? unmet(hints) : NULL;

	if (!is_wanted(hints))
		what = "its services unless they are asked for, as by FI_PROVIDER=" KF_NAME;
	else if (version < FI_VERSION(1, 5))
		what = "an API older than 1.5";
	else if (node || service)
		what = "to resolve a node or a service; exchange what fi_getname() gives";
	if (!what)
		return answer(hints, info);
	FI_INFO(&kf_provider, FI_LOG_CORE, "cannot offer %s\n", what);
	return -FI_ENODATA;
}
