/* SPDX-License-Identifier: MIT */
/* The table of peers, and what an endpoint keeps for each one that it has dealt with. */
#ifndef KC_CORE_PEER_H
#define KC_CORE_PEER_H

#include <kcomm.h>

#include "core/table.h"
#include "transport/shm/shm.h"
#include "util/chooser.h"
#include "util/hash.h"

#define KC_PEERS_MAX (1 << 24)
#define KC_SIZE_CLASSES 6

/* Work waits for room in one of these, in order. A line that is stuck holds up no other. */
enum kc_line {
	KC_LINE_CONTROL,
	KC_LINE_MESSAGES,
	KC_LINE_RMA,
	KC_LINE_FILLS,
	KC_LINE_STREAMS,
	KC_LINES
};

/* All that a peer costs until it is used. */
struct kc_contact {
	struct kc_address address;
	int index;
	bool marked; /* for a moment, by whoever checks a list of peers */
	UT_hash_handle hh; /* by address.name.id */
};

struct kc_peer {
	struct kc_shm_conn *fast; /* local, while messages need not wait in line */
	int64_t credit;
	int index;
	bool watched; /* it lives, and its death would be noticed */
	bool sending;
	bool gone;
	bool orderly; /* it went by closing */
	bool expelled;
	bool lookout; /* dialled only so that a wildcard receive would not wait for nobody */
	struct kc_table table; /* its receives and messages: see match.h */
	uint64_t id;
	struct kc_conn *conn; /* NULL once it is gone */
	struct kc_shm_conn *local; /* conn, if it is on this node */

	/* Credit: see credit.h. */
	size_t owed;
	size_t batch; /* how much is owed before it is given back */
	size_t first_credit;
	size_t held;
	size_t widened;
	uint64_t credit_given;
	uint64_t credit_got;
	bool starved; /* it waits for credit from here */
	bool said_starved;
	struct kc_list holding;

	struct kc_list lines[KC_LINES];
	struct kc_list busy; /* on the endpoint's list while a line holds work */
	struct kc_list outgoing; /* works posted here, oldest first */
	struct kc_list incoming; /* works that the peer set off */
	struct kc_list stored; /* its messages that wait here for a receive */
	struct kc_list unhandled; /* for a handler */
	struct kc_list claimed; /* under a claim */
	struct kc_list fills; /* works that wait for its bytes */
	struct kc_list filling; /* on the endpoint's list while there are any */

	/* Flushing: see flush.c. */
	unsigned flushes;
	uint64_t streams_sent;
	uint64_t pinged;
	uint64_t ponged;
	uint64_t tally; /* of what reached it before it closed, or 0 */
	bool dropped; /* a transfer from it was given up halfway */
	int inject_error;

	unsigned rma_active;

	/* Pipelined or direct, for its large messages: by CMA, and with a buffer mapped. */
	struct kc_chooser paths[2][KC_SIZE_CLASSES];
	uint64_t offered; /* a digest of the last large message to it */
	bool takes_early; /* or would have, from the last one */
	uint64_t arriving; /* its id for the offer that is being matched as it comes, or 0 */
	uint64_t early_fill; /* the work that takes its early pieces */
	size_t warmed; /* bytes that it pipelined before timing began */
	unsigned fills_active;
	uint64_t filled_ticks; /* when its last transfer to here ended */
	uint32_t heard; /* its packets so far, as of silent_ns */
	int64_t silent_ns;

	struct kc_list ending; /* on the endpoint's list of ends to act on, then to announce */
	struct kc_list joining;
	struct kc_list readable; /* on the endpoint's list while its network has packets */
	char *cause; /* what its networks have said went wrong, or NULL */
	struct kc_status_peer unlisted; /* its row, if the status page has none for it */
};

struct kc_peers {
	struct kc_peer **peers; /* NULL until used */
	struct kc_contact **contacts; /* NULL where the index is free */
	struct kc_contact *by_id;
	unsigned count; /* indices are below this */
	unsigned size;
	int *vacant; /* a stack of the free indices below count */
	unsigned vacancies;
	unsigned watched_ranks; /* other than this one */
	unsigned living; /* contacts not known to be gone */
	unsigned losses; /* goes up when a peer ends or is removed */
	int last_gone;
	bool all_watched;
	struct kc_list ending;
	struct kc_list joined; /* news for on_peer */
	struct kc_list ended; /* news for on_peer, or else deaths that no wildcard has met */
};

extern const struct kc_transport_upcalls kc_upcalls;

void kc_peers_init(struct kc_peers *peers);
/* Returns the index. */
int kc_peers_add(struct kcomm_ep *ep, const struct kc_address *address);
/* The index of the endpoint with this id, or -ENOENT. */
int kc_peers_find(struct kcomm_ep *ep, uint64_t id);
/* Whether this endpoint reaches that peer, which must exist, through shared memory. */
bool kc_peer_is_local(struct kcomm_ep *ep, int index);
/* Equal for two peers exactly when they reach each other so, and the same on every rank. */
uint64_t kc_peer_node(struct kcomm_ep *ep, int index);
/* Sets up a contact that has not been used. NULL if out of memory. */
struct kc_peer *kc_peer_create(struct kcomm_ep *ep, int index, struct kc_transport *transport);
/* Checks an index from the caller, and sets the peer up on first use. */
int kc_peer_get(struct kcomm_ep *ep, int index, struct kc_peer **peer);
/* See the transport's connect(). Does nothing for a peer that is gone. */
int kc_peer_connect(struct kc_peer *peer, bool sending);
/* Puts a peer that is not local on this network, in place of one that it has not used. */
int kc_peer_move(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_transport *transport);
void kc_peer_set_watched(struct kcomm_ep *ep, struct kc_peer *peer, bool watched);
/* Watches all whose death should fail a wildcard receive. */
int kc_peers_watch_all(struct kcomm_ep *ep);
void kc_peers_release(struct kcomm_ep *ep);

/* parting.c */
/* Has the next progress treat the peer as dead, for breaking the protocol. */
kc_cold void kc_peer_expel(struct kcomm_ep *ep, struct kc_peer *peer);
/* Detaches, and fails all works. Its stored messages and posted receives are left. */
void kc_peer_cut(struct kcomm_ep *ep, struct kc_peer *peer);
/* Acts on the ends that transports have reported. */
void kc_peers_part(struct kcomm_ep *ep);
/* Fails a wildcard receive, not yet posted, for an earlier death. True if it did. */
bool kc_peers_fail_wildcard(struct kcomm_ep *ep, struct kc_req *req, bool peeking);
/* Fails the receives that name a peer which is gone. */
void kc_peer_fail_receives(struct kcomm_ep *ep, struct kc_peer *peer);
/* Fails the wildcard receives, if nobody is left to match them. */
void kc_peers_fail_receives(struct kcomm_ep *ep);
void kc_peers_announce_joins(struct kcomm_ep *ep);
void kc_peers_announce_ends(struct kcomm_ep *ep);

#endif
