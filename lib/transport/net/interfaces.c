// SPDX-License-Identifier: MIT
/* Asks the kernel for links, addresses and routes, and ranks the addresses. */
#include "transport/net/interfaces.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <linux/if_arp.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>
#include <stdlib.h>

#include "util/log.h"
#include "util/parse.h"

#define V4_PREFIX 96

/* What speaks for an address, the weightiest last. A user's order outweighs it all. */
enum {
	USABLE = 1 << 0,
	DEFAULT_ROUTE = 1 << 1,
	JUMBO = 1 << 2,
	INFINIBAND = 1 << 3,
	V4 = 1 << 4, /* four of these fit in an address, and only one of the others */
	OUTWARD = 1 << 5, /* hardware, or the way out: no bridge or tunnel of this node's own */
	NAMED = 1 << 6,
};

struct tables {
	struct nl_cache *links;
	struct nl_cache *addresses;
	struct nl_cache *routes;
};

static int read_tables(struct tables *tables)
{
	struct nl_sock *netlink = nl_socket_alloc();
	int err = netlink ? nl_connect(netlink, NETLINK_ROUTE) : -NLE_NOMEM;

	if (!err)
		err = rtnl_link_alloc_cache(netlink, AF_UNSPEC, &tables->links);
	if (!err)
		err = rtnl_addr_alloc_cache(netlink, &tables->addresses);
	if (!err)
		err = rtnl_route_alloc_cache(netlink, AF_UNSPEC, 0, &tables->routes);
	nl_socket_free(netlink);
	return err ? kc_fail(-EIO, "cannot list the network interfaces: %s", nl_geterror(err)) : 0;
}

static bool has_default_route(const struct tables *tables, struct rtnl_addr *address)
{
	for (struct nl_object *at = nl_cache_get_first(tables->routes); at;
	     at = nl_cache_get_next(at)) {
		struct rtnl_route *route = (struct rtnl_route *)at;
		struct nl_addr *to = rtnl_route_get_dst(route);

		if (rtnl_route_get_family(route) != rtnl_addr_get_family(address) ||
		    (to && nl_addr_get_prefixlen(to)))
			continue;
		for (int hop = 0; hop < rtnl_route_get_nnexthops(route); hop++)
			if (rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route, hop)) ==
			    rtnl_addr_get_ifindex(address))
				return true;
	}
	return false;
}

static int judge(const struct tables *tables, struct rtnl_link *link, struct rtnl_addr *address)
{
	static const char *const on_hardware[] = { "bond", "team", "vlan", "ipoib", NULL };
	const char *kind = rtnl_link_get_type(link);
	int merit = USABLE;

	if (has_default_route(tables, address))
		merit |= DEFAULT_ROUTE | OUTWARD;
	if (!kind || kc_parse_word(kind, strlen(kind), on_hardware) >= 0)
		merit |= OUTWARD;
	return merit | (rtnl_link_get_mtu(link) > ETH_DATA_LEN ? JUMBO : 0) |
	       (rtnl_link_get_arptype(link) == ARPHRD_INFINIBAND ? INFINIBAND : 0) |
	       (rtnl_addr_get_family(address) == AF_INET ? V4 : 0);
}

static void add(struct kc_interfaces *interfaces, const struct tables *tables,
		struct rtnl_link *link, struct rtnl_addr *address)
{
	struct kc_interface *interface = &interfaces->list[interfaces->count];
	struct nl_addr *local = rtnl_addr_get_local(address);
	unsigned flags = rtnl_link_get_flags(link);

	interface->prefix = rtnl_addr_get_prefixlen(address);
	if (!local || !(flags & IFF_UP))
		return;
	if (rtnl_addr_get_family(address) == AF_INET) {
		interface->ip = kc_ip_from_v4(nl_addr_get_binary_addr(local));
		interface->prefix += V4_PREFIX;
	} else if (rtnl_addr_get_family(address) == AF_INET6) {
		memcpy(&interface->ip, nl_addr_get_binary_addr(local), sizeof(interface->ip));
	} else {
		return;
	}
	snprintf(interface->name, sizeof(interface->name), "%s", rtnl_link_get_name(link));
	if (flags & IFF_LOWER_UP && !(flags & IFF_LOOPBACK) &&
	    !IN6_IS_ADDR_LINKLOCAL(&interface->ip))
		interface->merit = judge(tables, link, address);
	interfaces->count++;
}

static int list_addresses(struct kc_interfaces *interfaces, const struct tables *tables)
{
	interfaces->list =
		calloc(nl_cache_nitems(tables->addresses) + 1, sizeof(*interfaces->list));
	if (!interfaces->list)
		return kc_fail_errno("list the network interfaces");
	for (struct nl_object *at = nl_cache_get_first(tables->addresses); at;
	     at = nl_cache_get_next(at)) {
		struct rtnl_addr *address = (struct rtnl_addr *)at;
		struct rtnl_link *link =
			rtnl_link_get(tables->links, rtnl_addr_get_ifindex(address));

		if (link)
			add(interfaces, tables, link, address);
		rtnl_link_put(link);
	}
	return 0;
}

/* ---- KCOMM_INTERFACES ---- */

static bool matches(const struct kc_interface *interface, const char *wish)
{
	const char *slash = strchrnul(wish, '/');
	char host[INET6_ADDRSTRLEN];
	int base = 0, prefix;
	struct in6_addr subnet;
	struct in_addr v4;

	snprintf(host, sizeof(host), "%.*s", (int)(slash - wish), wish);
	if (inet_pton(AF_INET, host, &v4) == 1) {
		subnet = kc_ip_from_v4(&v4);
		base = V4_PREFIX;
	} else if (inet_pton(AF_INET6, host, &subnet) != 1) {
		return !fnmatch(wish, interface->name, FNM_CASEFOLD);
	}
	prefix = 128 - base;
	if (*slash && kc_parse_int(slash + 1, 0, prefix, &prefix))
		return false;
	return kc_ip_within(&interface->ip, &subnet, base + prefix);
}

/* The earlier the first wish that it meets, the greater; 0 if it meets none. */
static int standing(const struct kc_interface *interface, const char *wishes)
{
	char copy[KC_NAMES_LEN], *rest = copy, *wish;

	snprintf(copy, sizeof(copy), "%s", wishes);
	for (int left = KC_NAMES_LEN; (wish = strsep(&rest, ",")); left--)
		if (matches(interface, wish))
			return left;
	return 0;
}

static int obey(struct kc_interfaces *interfaces, const char *wishes)
{
	char known[256] = "";
	bool any = false;

	for (size_t i = 0; i < interfaces->count; i++) {
		struct kc_interface *interface = &interfaces->list[i];
		int named = standing(interface, wishes) * NAMED;

		if (!interface->merit)
			continue;
		snprintf(known + strlen(known), sizeof(known) - strlen(known), " %s",
			 interface->name);
		interface->merit = named ? named | interface->merit : 0;
		any |= named;
	}
	if (any)
		return 0;
	return kc_fail(-EINVAL, "KCOMM_INTERFACES is \"%s\", which matches none of those here:%s",
		       wishes, *known ? known : " only loopback is up");
}

static int by_merit(const void *left, const void *right)
{
	const struct kc_interface *a = left, *b = right;

	return a->merit != b->merit ? b->merit - a->merit : memcmp(&a->ip, &b->ip, sizeof(a->ip));
}

int kc_interfaces_scan(struct kc_interfaces *interfaces, const struct kc_settings *settings)
{
	struct tables tables = { 0 };
	int err = read_tables(&tables);

	*interfaces = (struct kc_interfaces){ 0 };
	if (!err)
		err = list_addresses(interfaces, &tables);
	nl_cache_free(tables.routes);
	nl_cache_free(tables.addresses);
	nl_cache_free(tables.links);
	if (!err && strcasecmp(settings->interfaces, "auto") != 0)
		err = obey(interfaces, settings->interfaces);
	if (err)
		kc_interfaces_release(interfaces);
	else
		qsort(interfaces->list, interfaces->count, sizeof(*interfaces->list), by_merit);
	return err;
}

void kc_interfaces_release(struct kc_interfaces *interfaces)
{
	free(interfaces->list);
	*interfaces = (struct kc_interfaces){ 0 };
}
