// SPDX-License-Identifier: MIT
/* Addresses that are well formed, but of another version or with another secret. */
#include "core/address.h"

#include <stdio.h>

#include "unit.h"

static struct kcomm_ep *server;
static struct kc_address address;

static void open_server(void)
{
	CU_ASSERT_EQUAL_FATAL(kcomm_open(NULL, &server), 0);
	CU_ASSERT_EQUAL_FATAL(kcomm_address(server, (uint8_t *)&address), 0);
}

TEST(address, another_wire_version_is_refused_naming_both)
{
	char ours[32];

	open_server();
	address.version = 200;
	ASSERT_FAILS(kcomm_peer_add(server, (uint8_t *)&address), -EPROTONOSUPPORT, "version 200 ");
	snprintf(ours, sizeof(ours), "version %d;", KC_WIRE_VERSION);
	CU_ASSERT_PTR_NOT_NULL(strstr(kcomm_last_error(), ours));
	kcomm_finalize(server);
}

/* How a new client's message to the address fares. */
static int knock(void)
{
	struct kcomm_op op = { .opcode = KCOMM_OP_SEND, .flags = KCOMM_DELIVERY };
	struct kcomm_ep *client;
	struct kcomm_req req;

	CU_ASSERT_EQUAL_FATAL(kcomm_open(NULL, &client), 0);
	op.peer = kcomm_peer_add(client, (uint8_t *)&address);
	CU_ASSERT_EQUAL_FATAL(kcomm_post(client, &op, &req), 0);
	while (kcomm_wait(client, &req, 1000000) == -ETIMEDOUT)
		kcomm_progress(server);
	kcomm_finalize(client);
	return req.status.error;
}

static void flip_secret(unsigned byte)
{
	address.name.secret[byte] ^= 1 << byte % 8;
	kc_address_seal(&address);
}

TEST(address, a_wrong_secret_does_not_get_in)
{
	uint8_t known[KCOMM_ADDRESS_LEN];

	open_server();
	for (unsigned byte = 0; byte < KC_SECRET_LEN; byte++) {
		flip_secret(byte);
		CU_ASSERT_EQUAL(knock(), -ECONNRESET);
		flip_secret(byte);
	}
	CU_ASSERT_EQUAL(kcomm_peer_address(server, 1, known), -EINVAL);
	CU_ASSERT_EQUAL(knock(), 0);
	CU_ASSERT_EQUAL(kcomm_peer_address(server, 1, known), 0);
	kcomm_finalize(server);
}
