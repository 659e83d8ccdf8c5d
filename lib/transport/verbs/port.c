// SPDX-License-Identifier: MIT
/* Chooses the adapter's port: the one behind the best interface that has one. */
#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdio.h>

#include "transport/verbs/verbs.h"

#define PORT_NAME_LEN (IBV_SYSFS_NAME_MAX + 4)

static bool is_any(const char *wishes)
{
	return !strcasecmp(wishes, "auto");
}

static bool is_wished_for(const char *wishes, const char *device, const char *port)
{
	char copy[KC_NAMES_LEN], *rest = copy, *wish;

	snprintf(copy, sizeof(copy), "%s", wishes);
	while ((wish = strsep(&rest, ",")))
		if (!fnmatch(wish, strchr(wish, ':') ? port : device, FNM_CASEFOLD))
			return true;
	return is_any(wishes);
}

/* Returns an errno. iWARP is no use: a send that finds no receive posted ends its connection. */
static int check_fit(struct kc_verbs_adapter *adapter, struct rdma_cm_id *id)
{
	const struct ibv_device_attr *limits = &adapter->limits;
	struct ibv_port_attr port;
	bool fit;
	int error;

	if (!id->verbs || id->verbs->device->transport_type != IBV_TRANSPORT_IB)
		return ENODEV;
	error = ibv_query_device(id->verbs, &adapter->limits);
	if (!error)
		error = ibv_query_port(id->verbs, id->port_num, &port);
	if (error)
		return error;
	adapter->message_max = port.max_msg_sz;
	fit = port.state == IBV_PORT_ACTIVE && port.max_msg_sz >= KC_VERBS_PACKET_MAX &&
	      limits->max_srq && limits->max_qp_wr >= KC_VERBS_DEPTH_MIN &&
	      limits->max_qp_rd_atom && limits->max_qp_init_rd_atom;
	return fit ? 0 : ENODEV;
}

/* Returns an errno. Adds the port to known, if it is fit and was only not wished for. */
static int try_interface(struct kc_verbs *verbs, const struct in6_addr *ip, char *known,
			 size_t room)
{
	const char *wishes = verbs->transport.config.settings->verbs.devices, *device;
	char port[PORT_NAME_LEN];
	union kc_sockaddr place;
	struct rdma_cm_id *id;
	int error;

	if (rdma_create_id(verbs->events, &id, NULL, RDMA_PS_TCP))
		return errno ?: ENODEV;
	kc_sockaddr_make(&place, ip, 0);
	error = rdma_bind_addr(id, &place.any) ? errno : check_fit(&verbs->adapter, id);
	if (!error) {
		device = ibv_get_device_name(id->verbs->device);
		snprintf(port, sizeof(port), "%s:%u", device, id->port_num);
		if (is_wished_for(wishes, device, port)) {
			kc_log(KCOMM_LOG_DEBUG, "verbs uses %s", port);
			verbs->listener = id;
			verbs->ip = *ip;
			return 0;
		}
		snprintf(known + strlen(known), room - strlen(known), " %s", port);
	}
	rdma_destroy_id(id);
	return error ?: ENODEV;
}

int kc_verbs_choose_port(struct kc_verbs *verbs)
{
	const struct kc_settings *settings = verbs->transport.config.settings;
	const struct kc_interfaces *interfaces = &verbs->interfaces;
	int err = kc_interfaces_scan(&verbs->interfaces, settings);
	char known[256] = "";

	if (err)
		return err;
	for (size_t i = 0; i < interfaces->count && interfaces->list[i].merit; i++) {
		errno = try_interface(verbs, &interfaces->list[i].ip, known, sizeof(known));
		if (!errno)
			return 0;
		/* That is no reason to take a worse port, or to say that there is none. */
		if (kc_is_shortage(errno))
			return kc_fail_errno("look for an RDMA adapter");
	}
	if (*known)
		return kc_fail(-EINVAL,
			       "KCOMM_VERBS_DEVICES is \"%s\", which matches none of those here:%s",
			       settings->verbs.devices, known);
	return kc_fail(-ENODEV,
		       "no active InfiniBand or RoCE port has an IP address that may be used");
}

int kc_verbs_listen(struct kc_verbs *verbs)
{
	struct kc_address *address = verbs->transport.config.address;
	struct in6_addr hosts[KC_HOSTS_MAX];

	if (rdma_listen(verbs->listener, 0))
		return kc_fail_errno("listen for RDMA connections");
	kc_hosts_add(address, &verbs->ip);
	for (unsigned i = kc_hosts_read(address, hosts); i--;) {
		if (IN6_ARE_ADDR_EQUAL(&hosts[i], &verbs->ip)) {
			kc_port_set(address, KC_TRANSPORT_VERBS,
				    ntohs(rdma_get_src_port(verbs->listener)));
			return 0;
		}
	}
	return kc_fail(-ENODEV, "the address is full; put verbs before tcp in KCOMM_TRANSPORTS");
}
