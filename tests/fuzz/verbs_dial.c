// SPDX-License-Identifier: MIT
/* The private data of the connection manager's requests and replies, from anybody at all. */
#include "fuzz.h"
#include "transport/verbs/dial.c" /* NOLINT(bugprone-suspicious-include): for what is static */

static void on_recall(void *core, int64_t delay_ns)
{
}

static const struct kc_transport_upcalls upcalls = { .recall = on_recall };
static struct kc_address listener = { .name.secret = "sesame" };

/* A link whose reply was accepted gets no further than this. */
int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	errno = ENODEV;
	return -1;
}

/* Cuts or pads it, damages it, and says whether it is still whole. The caller frees the data. */
static bool deliver(struct input *input, const void *genuine, size_t len,
		    struct rdma_cm_event *event)
{
	uint8_t sent = take_byte(input);
	void *data = calloc(1, sent);

	memcpy(data, genuine, kc_min(len, sent));
	damage(input, data, sent);
	event->param.conn = (struct rdma_conn_param){ data, sent };
	return sent >= len && !memcmp(data, genuine, len);
}

/* Each input starts with the size of a receive buffer, which is properly signed. */
TARGET(verbs_call)
{
	struct kc_verbs verbs = { .transport.config.address = &listener };
	struct kc_greeting hello = { .nonce = "once" }, heard;
	struct call call = { .nonce = "once" };
	struct rdma_cm_event event;
	bool sound;

	take(input, &hello.link, sizeof(hello.link));
	kc_hello_sign(&hello, &listener, &verbs.ip);
	call.receive_len = hello.link;
	memcpy(call.signature, hello.signature, sizeof(call.signature));
	sound = deliver(input, &call, sizeof(call), &event) && hello.link >= KC_VERBS_RECEIVE_MIN;
	require(check_call(&verbs, &event, &heard) == sound);
	require(!sound || (heard.link == hello.link &&
			   !memcmp(heard.signature, hello.signature, sizeof(hello.signature))));
	free((void *)event.param.conn.private_data);
}

TARGET(verbs_reply)
{
	struct kc_verbs verbs = { .transport.config.upcalls = &upcalls };
	static struct kc_verbs_conn conn = { .address = &listener };
	struct kc_greeting reply = { 0 };
	struct rdma_cm_event event;
	struct kc_verbs_link *link;
	bool sound;

	kc_list_init(&verbs.links);
	kc_list_init(&verbs.due);
	link = kc_verbs_link_new(&verbs, KC_VERBS_DIALLING);
	link->conn = &conn;
	take(input, &reply.link, sizeof(reply.link));
	kc_welcome_sign(&reply, &link->hello, &listener);
	sound = deliver(input, &reply, sizeof(reply), &event) && reply.link >= KC_VERBS_RECEIVE_MIN;
	on_reply(link, &event);
	require(link->their_receive_len == (sound ? reply.link : 0));
	require(sound == !strstr(link->cause, "someone else"));
	free((void *)event.param.conn.private_data);
	free(link);
}
