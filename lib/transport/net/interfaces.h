/* SPDX-License-Identifier: MIT */
/* This node's IP addresses: which to give out, and which of a peer's to try. */
#ifndef KC_TRANSPORT_NET_INTERFACES_H
#define KC_TRANSPORT_NET_INTERFACES_H

#include <netinet/in.h>

#include "transport/transport.h"

#define KC_HOSTS_MAX 4
#define KC_PLACE_LEN (INET6_ADDRSTRLEN + 8)

/* An IPv4 address is kept mapped into IPv6, and its prefix counts from there. */
struct kc_interface {
	struct in6_addr ip;
	unsigned prefix;
	char name[16];
	int merit; /* 0 if it is not to be given out */
};

/* Every address of every interface that is up, best first. Zeroed, it is empty. */
struct kc_interfaces {
	struct kc_interface *list;
	size_t count;
};

union kc_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* -EINVAL if KCOMM_INTERFACES names nothing that is here. */
int kc_interfaces_scan(struct kc_interfaces *interfaces, const struct kc_settings *settings);
void kc_interfaces_release(struct kc_interfaces *interfaces);

/* hosts.c */
/* Adds ip to an address that has room for it, and does not have it yet. */
void kc_hosts_add(struct kc_address *address, const struct in6_addr *ip);
/* Adds the best. -ENETUNREACH if the address is left with none. */
int kc_hosts_publish(struct kc_address *address, const struct kc_interfaces *interfaces);
/* Returns how many it has. */
unsigned kc_hosts_read(const struct kc_address *address, struct in6_addr hosts[KC_HOSTS_MAX]);
/*
 * The same for dialling another node: first those on a subnet of this one, and none that this
 * node has too, as all have with docker0.
 */
unsigned kc_hosts_to_try(const struct kc_address *address, const struct kc_interfaces *interfaces,
			 struct in6_addr hosts[KC_HOSTS_MAX]);

struct in6_addr kc_ip_from_v4(const void *bytes);
bool kc_ip_within(const struct in6_addr *ip, const struct in6_addr *subnet, unsigned prefix);
/* Returns its length. */
socklen_t kc_sockaddr_make(union kc_sockaddr *sockaddr, const struct in6_addr *ip, uint16_t port);
struct in6_addr kc_sockaddr_ip(const union kc_sockaddr *sockaddr);
/* As "10.0.0.2:4000". Returns text. */
char *kc_place_format(const struct in6_addr *ip, uint16_t port, char text[KC_PLACE_LEN]);

#endif
