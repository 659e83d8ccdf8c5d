// SPDX-License-Identifier: MIT
/* The IP addresses inside an endpoint's address. */
#include <arpa/inet.h>
#include <stdio.h>

#include "transport/net/interfaces.h"
#include "util/log.h"

#define V4_AT 12
#define V4_LEN 4

struct in6_addr kc_ip_from_v4(const void *bytes)
{
	struct in6_addr ip = { .s6_addr = { [V4_AT - 2] = 0xff, 0xff } };

	memcpy(&ip.s6_addr[V4_AT], bytes, V4_LEN);
	return ip;
}

bool kc_ip_within(const struct in6_addr *ip, const struct in6_addr *subnet, unsigned prefix)
{
	unsigned bytes = prefix / 8, bits = prefix % 8;

	return !memcmp(ip, subnet, bytes) &&
	       (!bits || !((ip->s6_addr[bytes] ^ subnet->s6_addr[bytes]) >> (8 - bits)));
}

socklen_t kc_sockaddr_make(union kc_sockaddr *sockaddr, const struct in6_addr *ip, uint16_t port)
{
	if (IN6_IS_ADDR_V4MAPPED(ip)) {
		sockaddr->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						     .sin_port = htons(port),
						     .sin_addr.s_addr = ip->s6_addr32[3] };
		return sizeof(sockaddr->v4);
	}
	sockaddr->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					      .sin6_port = htons(port),
					      .sin6_addr = *ip };
	return sizeof(sockaddr->v6);
}

struct in6_addr kc_sockaddr_ip(const union kc_sockaddr *sockaddr)
{
	return sockaddr->any.sa_family == AF_INET ? kc_ip_from_v4(&sockaddr->v4.sin_addr) :
						    sockaddr->v6.sin6_addr;
}

static const char *format_ip(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(ip))
		return inet_ntop(AF_INET, &ip->s6_addr[V4_AT], text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
}

char *kc_place_format(const struct in6_addr *ip, uint16_t port, char text[KC_PLACE_LEN])
{
	char host[INET6_ADDRSTRLEN];

	snprintf(text, KC_PLACE_LEN, IN6_IS_ADDR_V4MAPPED(ip) ? "%s:%u" : "[%s]:%u",
		 format_ip(ip, host), port);
	return text;
}

unsigned kc_hosts_read(const struct kc_address *address, struct in6_addr hosts[KC_HOSTS_MAX])
{
	size_t count = 0;

	if (address->flags & KC_ADDRESS_IPV6) {
		memcpy(hosts, address->hosts, sizeof(*hosts));
		return 1;
	}
	/* No host's address begins with a zero. */
	for (; count < KC_HOSTS_MAX && address->hosts[count * V4_LEN]; count++)
		hosts[count] = kc_ip_from_v4(&address->hosts[count * V4_LEN]);
	return count;
}

void kc_hosts_add(struct kc_address *address, const struct in6_addr *ip)
{
	struct in6_addr hosts[KC_HOSTS_MAX];
	size_t count = kc_hosts_read(address, hosts);

	if (!count && !IN6_IS_ADDR_V4MAPPED(ip)) {
		memcpy(address->hosts, ip, sizeof(*ip));
		address->flags |= KC_ADDRESS_IPV6;
	}
	if (address->flags & KC_ADDRESS_IPV6 || !IN6_IS_ADDR_V4MAPPED(ip) || count == KC_HOSTS_MAX)
		return;
	for (size_t i = 0; i < count; i++)
		if (IN6_ARE_ADDR_EQUAL(&hosts[i], ip))
			return;
	memcpy(&address->hosts[count * V4_LEN], &ip->s6_addr[V4_AT], V4_LEN);
}

/* kcommctl doctor shows this line. */
static void log_hosts(const struct in6_addr *hosts, unsigned count,
		      const struct kc_interfaces *interfaces)
{
	char line[256] = "", host[INET6_ADDRSTRLEN];

	for (unsigned i = 0; i < count; i++) {
		const char *name = "";
		size_t used = strlen(line);

		for (size_t at = 0; at < interfaces->count && !*name; at++)
			if (IN6_ARE_ADDR_EQUAL(&hosts[i], &interfaces->list[at].ip))
				name = interfaces->list[at].name;
		snprintf(line + used, sizeof(line) - used, "%s%s (%s)", i ? ", " : "",
			 format_ip(&hosts[i], host), name);
	}
	kc_log(KCOMM_LOG_DEBUG, "giving out %s", line);
}

int kc_hosts_publish(struct kc_address *address, const struct kc_interfaces *interfaces)
{
	struct in6_addr hosts[KC_HOSTS_MAX];
	unsigned count;

	for (size_t i = 0; i < interfaces->count && interfaces->list[i].merit; i++)
		kc_hosts_add(address, &interfaces->list[i].ip);
	count = kc_hosts_read(address, hosts);
	if (!count)
		return kc_fail(-ENETUNREACH, "no interface but loopback is up and has an address");
	log_hosts(hosts, count, interfaces);
	return 0;
}

enum distance { NEIGHBOUR, ROUTED, OURS };

static enum distance distance_of(const struct in6_addr *ip, const struct kc_interfaces *interfaces)
{
	enum distance distance = ROUTED;

	for (size_t i = 0; i < interfaces->count; i++) {
		const struct kc_interface *interface = &interfaces->list[i];

		if (IN6_ARE_ADDR_EQUAL(ip, &interface->ip))
			return OURS;
		if (kc_ip_within(ip, &interface->ip, interface->prefix))
			distance = NEIGHBOUR;
	}
	return distance;
}

unsigned kc_hosts_to_try(const struct kc_address *address, const struct kc_interfaces *interfaces,
			 struct in6_addr hosts[KC_HOSTS_MAX])
{
	struct in6_addr all[KC_HOSTS_MAX];
	unsigned count = kc_hosts_read(address, all), kept = 0;

	for (enum distance distance = NEIGHBOUR; distance < OURS; distance++)
		for (unsigned i = 0; i < count; i++)
			if (distance_of(&all[i], interfaces) == distance)
				hosts[kept++] = all[i];
	return kept;
}
