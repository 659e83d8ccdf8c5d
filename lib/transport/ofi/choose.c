// SPDX-License-Identifier: MIT
/* Chooses the first provider that is wished for and fit, and its domain on the best interface. */
#include "transport/ofi/choose.h"

#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "transport/fabrics.h"
#include "transport/net/interfaces.h"
#include "util/log.h"

#define API_VERSION FI_VERSION(1, 17)

/* Any mode that is not named here rules a provider out. */
static struct fi_info *make_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		return NULL;
	hints->caps = FI_MSG | FI_TAGGED | FI_LOCAL_COMM | FI_REMOTE_COMM;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	return hints;
}

/* It would open an endpoint of kcomm's, which would open this transport. */
static bool is_our_own(const char *provider)
{
	return strcasestr(provider, "kcomm");
}

static bool is_fit(const struct fi_info *info)
{
	return !is_our_own(info->fabric_attr->prov_name) &&
	       info->ep_attr->max_msg_size >= KC_TCP_BODY_MAX;
}

/* Lower is better. Among ranks on one node that is loopback, and otherwise what is given out. */
static size_t place_of(const struct fi_info *info, const struct kc_interfaces *interfaces,
		       bool local)
{
	struct in6_addr ip, loopback = kc_ip_from_v4(&(uint32_t){ htonl(INADDR_LOOPBACK) });
	size_t place = 0;

	if (!info->src_addr ||
	    (info->addr_format != FI_SOCKADDR_IN && info->addr_format != FI_SOCKADDR_IN6))
		return SIZE_MAX;
	ip = kc_sockaddr_ip(info->src_addr);
	if (IN6_ARE_ADDR_EQUAL(&ip, &loopback))
		return local ? 0 : SIZE_MAX - 1;
	while (place < interfaces->count && !IN6_ARE_ADDR_EQUAL(&interfaces->list[place].ip, &ip))
		place++;
	return place < interfaces->count && interfaces->list[place].merit ? 1 + place : SIZE_MAX;
}

static const struct fi_info *best_of(const struct fi_info *list,
				     const struct kc_interfaces *interfaces, bool local)
{
	const struct fi_info *best = NULL;

	for (const struct fi_info *info = list; info; info = info->next) {
		if (!is_fit(info))
			continue;
		if (!best ||
		    (!strcmp(info->fabric_attr->prov_name, best->fabric_attr->prov_name) &&
		     place_of(info, interfaces, local) < place_of(best, interfaces, local)))
			best = info;
	}
	return best;
}

/* With a NULL provider, any; and with a NULL source, at any address. */
static struct fi_info *ask(const char *provider, const char *source,
			   const struct kc_interfaces *interfaces, bool local)
{
	struct fi_info *hints = make_hints(), *list = NULL, *found = NULL;

	if (!hints)
		return NULL;
	hints->fabric_attr->prov_name = (char *)provider;
	if (!fi_getinfo(API_VERSION, source, NULL, source ? FI_SOURCE : 0, hints, &list)) {
		const struct fi_info *best = best_of(list, interfaces, local);

		found = best ? fi_dupinfo(best) : NULL;
		fi_freeinfo(list);
	}
	hints->fabric_attr->prov_name = NULL;
	fi_freeinfo(hints);
	return found;
}

static struct fi_info *find(const char *provider, const struct kc_interfaces *interfaces,
			    bool local)
{
	struct fi_info *found = ask(provider, NULL, interfaces, local), *looped;

	/* libfabric 2 does not list loopback for its tcp. */
	if (!found || !local || !place_of(found, interfaces, local) ||
	    strncmp(found->fabric_attr->prov_name, "tcp", strlen("tcp")) != 0)
		return found;
	looped = ask(found->fabric_attr->prov_name, "127.0.0.1", interfaces, local);
	fi_freeinfo(found);
	return looped;
}

int kc_ofi_choose(const struct kc_transport_config *config, struct fi_info **chosen)
{
	const char *wishes = config->settings->ofi_provider;
	bool automatic = !strcasecmp(wishes, "auto"), local = config->audience == KC_THIS_NODE;
	const char *providers = automatic ? kc_fabric_providers() : wishes;
	struct kc_interfaces interfaces = { 0 };
	char copy[KC_NAMES_LEN], *rest = providers ? copy : NULL;
	int err;

	if (is_our_own(wishes))
		return kc_fail(-EINVAL,
			       "KCOMM_OFI_PROVIDER is \"%s\", but kcomm cannot run on itself",
			       wishes);
	err = kc_interfaces_scan(&interfaces, config->settings);
	if (err)
		return err;
	snprintf(copy, sizeof(copy), "%s", providers ?: "");
	do
		*chosen = find(strsep(&rest, ","), &interfaces, local);
	while (!*chosen && rest);
	kc_interfaces_release(&interfaces);
	if (*chosen)
		return 0;
	if (!automatic)
		return kc_fail(
			-EINVAL,
			"KCOMM_OFI_PROVIDER is \"%s\", and libfabric offers no such provider of reliable messages here; see fi_info and FI_PROVIDER",
			wishes);
	return kc_fail(-ENODEV,
		       "libfabric offers no provider%s%s that is fit; see fi_info and FI_PROVIDER",
		       providers ? " among " : "", providers ?: "");
}
