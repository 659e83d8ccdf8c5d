// SPDX-License-Identifier: MIT
/* Notices: empty messages that go straight to the layer above, or wait until it wants them. */
#include <stdlib.h>

#include "core/protocols.h"

#define KEPT_MAX 16384 /* and for each peer: */
#define KEPT_MAX_EACH 64

struct notice {
	struct kc_list node;
	uint64_t from; /* an id, since an index may be reused meanwhile */
	uint64_t topic;
	uint64_t word;
};

int kc_notice_send(struct kcomm_ep *ep, int index, uint64_t topic, uint64_t word)
{
	struct kcomm_op op = { .opcode = KCOMM_OP_SEND,
			       .flags = KCOMM_DATA,
			       .peer = index,
			       .channel = KC_NOTICE_CHANNEL,
			       .tag = topic,
			       .data = word };
	struct kc_cursor nothing;
	struct kc_peer *peer;
	struct kc_req *req;
	int err = kc_peer_get(ep, index, &peer);

	if (err || peer->gone)
		return err;
	err = kc_works_stock(&ep->works);
	if (!err)
		err = kc_req_start(ep, &op, NULL, &req);
	if (err)
		return err;
	kc_cursor_plain(&nothing, NULL, 0);
	err = kc_post_send(ep, &op, peer, &nothing, req);
	if (err)
		kc_req_abandon(ep, req);
	return err;
}

static void drop(struct kc_upper *upper, struct notice *notice)
{
	kc_list_remove(&notice->node);
	upper->notice_count--;
	free(notice);
}

int kc_notice_deliver(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word)
{
	size_t most = KEPT_MAX + KEPT_MAX_EACH * (size_t)ep->peers.count;
	struct kc_upper *upper = &ep->upper;
	struct notice *notice;

	if (upper->ops && upper->ops->notice(ep, peer, topic, word))
		return 0;
	/* A lost notice could leave this rank waiting for ever. A lost peer cannot. */
	if (upper->notice_count >= most) {
		kc_log(KCOMM_LOG_ERROR,
		       "peer %d passes the limit of %zu reports on groups that are yet to be made here",
		       peer, most);
		return -EPROTO;
	}
	notice = malloc(sizeof(*notice));
	if (!notice)
		return -ENOMEM;
	*notice =
		(struct notice){ .from = ep->peers.peers[peer]->id, .topic = topic, .word = word };
	kc_list_append(&upper->notices, &notice->node);
	upper->notice_count++;
	return 0;
}

void kc_notices_replay(struct kcomm_ep *ep, uint64_t topic, uint64_t mask)
{
	struct notice *notice;

	kc_list_for_each(notice, &ep->upper.notices, node) {
		int peer;

		if ((notice->topic ^ topic) & mask)
			continue;
		peer = kc_peers_find(ep, notice->from);
		if (peer < 0 || ep->upper.ops->notice(ep, peer, notice->topic, notice->word))
			drop(&ep->upper, notice);
	}
}

void kc_notices_release(struct kcomm_ep *ep)
{
	struct notice *notice;

	kc_list_for_each(notice, &ep->upper.notices, node)
		drop(&ep->upper, notice);
}
