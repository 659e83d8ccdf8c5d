// SPDX-License-Identifier: MIT
/* The bytes that programs pass around for the library: addresses and keys. */
#include <string.h>

#include "core/address.h"
#include "fuzz.h"
#include "transport/net/interfaces.h"

#define REGION_LEN 4096
#define FENCE 0xee
#define TURNS_MAX 100

static void read_hosts(const struct kc_address *address, struct input *input)
{
	struct kc_interface here = { .prefix = take_byte(input) % 129 };
	struct in6_addr hosts[KC_HOSTS_MAX];
	char place[KC_PLACE_LEN];
	unsigned count;

	take(input, &here.ip, sizeof(here.ip));
	count = kc_hosts_to_try(address, &(struct kc_interfaces){ &here, 1 }, hosts);
	for (unsigned i = 0; i < count; i++) {
		require(!IN6_ARE_ADDR_EQUAL(&hosts[i], &here.ip));
		kc_place_format(&hosts[i], UINT16_MAX, place);
		require(!strcmp(strrchr(place, ':'), ":65535"));
	}
}

/* It is added, but never spoken to. The first byte says whether its checksum is put right. */
TARGET(address)
{
	static struct kcomm_ep *ep;
	bool sealed = take_byte(input) & 1;
	struct kc_address address, back;
	int peer;

	require(ep || !kcomm_open(NULL, &ep));
	take(input, &address, sizeof(address));
	if (sealed)
		kc_address_seal(&address);
	peer = kcomm_peer_add(ep, (uint8_t *)&address);
	require(peer == PEER || (!sealed && (peer == -EINVAL || peer == -EPROTONOSUPPORT)));
	if (peer < 0)
		return;
	require(!kcomm_peer_address(ep, peer, (uint8_t *)&back));
	require(!memcmp(&address, &back, sizeof(back)) && !kcomm_peer_remove(ep, peer));
	read_hosts(&address, input);
}

static int use_key(struct kcomm_ep *ep, const struct kcomm_key *key, struct input *input,
		   struct kcomm_req *req)
{
	static char buf[2 * REGION_LEN];
	uint8_t how = take_byte(input);
	uint64_t offset;
	uint16_t len;

	take(input, &offset, sizeof(offset));
	take(input, &len, sizeof(len));
	switch (how % 4) {
	case 0:
		return kcomm_put(ep, key, offset, buf, len % sizeof(buf), req);
	case 1:
		return kcomm_get(ep, key, offset, buf, len % sizeof(buf), req);
	case 2:
		return kcomm_fetch_add(ep, key, offset, 1, NULL, req);
	default:
		return kcomm_key_direct(ep, key, 0);
	}
}

/* Whatever is done with a damaged key, it comes to an end and touches only the region. */
TARGET(key)
{
	static _Alignas(8) uint8_t plain[3 * REGION_LEN];
	uint8_t *memory = plain, flags = take_byte(input);
	struct kcomm_req req = { 0 };
	struct kcomm_ep *pair[2];
	struct kcomm_key key;
	struct kcomm_mr *mr;

	open_pair(pair);
	require(flags & 4 || !kcomm_alloc(pair[1], sizeof(plain), (void **)&memory));
	memset(memory, FENCE, sizeof(plain));
	require(!kcomm_mr_register(pair[1], memory + REGION_LEN, REGION_LEN, flags & 3, &mr));
	require(!kcomm_mr_key(mr, &key));
	turn(pair[0]);
	damage(input, &key, sizeof(key));
	use_key(pair[0], &key, input, &req);
	for (int turns = 0; !kcomm_done(&req); turns++) {
		require(turns < TURNS_MAX);
		turn(pair[turns % 2]);
	}
	if (flags & KCOMM_REMOTE_WRITE)
		memset(memory + REGION_LEN, FENCE, REGION_LEN);
	require(memory[0] == FENCE && !memcmp(memory, memory + 1, sizeof(plain) - 1));
	require(!kcomm_finalize(pair[0]) && !kcomm_finalize(pair[1]));
}
