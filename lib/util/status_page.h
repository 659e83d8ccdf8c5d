/* SPDX-License-Identifier: MIT */
/*
 * The page in which an endpoint describes itself to kcommctl. It is a memfd named
 * KC_STATUS_NAME, found under /proc/PID/fd, and holds no payload, address or key.
 *
 * Only the endpoint writes. Counters and peer rows change at any time, word by word. The
 * waits and unmatched messages are noted just before the endpoint sleeps or arms, with
 * notes_seq odd meanwhile. A reader trusts no count and no string's terminator.
 */
#ifndef KC_UTIL_STATUS_PAGE_H
#define KC_UTIL_STATUS_PAGE_H

#include <stdint.h>

#define KC_STATUS_NAME "kcomm-status"
#define KC_STATUS_MAGIC 0x746174736d6f636bULL
#define KC_STATUS_VERSION 1
#define KC_STATUS_NOTES 32
#define KC_STATUS_PEERS 1024

/* Each counter: its field, which is also its public name, and its meaning. */
#define KC_STATS(X)                                                                         \
	X(eager_sent, "messages sent whole through the queue")                              \
	X(eager_sent_bytes, "their bytes")                                                  \
	X(eager_received, "messages received whole through the queue")                      \
	X(eager_received_bytes, "their bytes")                                              \
	X(large_sent, "messages sent by rendezvous")                                        \
	X(large_sent_bytes, "their bytes")                                                  \
	X(large_received, "messages received by rendezvous")                                \
	X(large_received_bytes, "their bytes")                                              \
	X(pipelined_pieces, "pieces copied into shared buffers")                            \
	X(pipelined_bytes, "their bytes")                                                   \
	X(streaming_bytes, "of those, bytes written with non-temporal stores")              \
	X(mapped_accesses, "copies and atomics on a peer's mapped memory")                  \
	X(mapped_bytes, "their bytes")                                                      \
	X(cma_calls, "process_vm_readv and process_vm_writev calls")                        \
	X(cma_bytes, "their bytes")                                                         \
	X(device_staged_bytes, "bytes of messages and accesses copied to or from a device") \
	X(device_shared_bytes, "bytes that a device copied straight from a peer's")         \
	X(rma_served, "peers' one-sided operations that this endpoint had to carry out")    \
	X(collectives, "collectives begun")                                                 \
	X(window_bytes, "shared memory that groups map now, touched or not")                \
	X(am_handled, "active messages given to their handler")                             \
	X(unexpected, "messages that came before their receive or handler")                 \
	X(unexpected_now, "such messages held now")                                         \
	X(unexpected_bytes, "memory that such messages hold now")                           \
	X(unexpected_peak, "the most that they have held")                                  \
	X(outgoing_now, "operations on peers that are in line or under way now")            \
	X(backlogged, "operations that had to wait in line")                                \
	X(credit_stalls, "times that a receiver held this sender back")                     \
	X(yields, "times that a wait gave up its core")                                     \
	X(sleeps, "times that a wait slept")                                                \
	X(wakes_sent, "system calls made to wake a peer")                                   \
	X(fallbacks, "times that a path was tried and refused")                             \
	X(registrations, "regions registered")                                              \
	X(pins, "of those, regions that the module pinned")                                 \
	X(cache_pins, "send buffers that the registration cache pinned")                    \
	X(cache_hits, "sends that found their buffer pinned")                               \
	X(cache_stale, "cached pins dropped because their pages were replaced")             \
	X(cache_evictions, "cached pins dropped to make room")                              \
	X(cache_bytes, "memory that the cache has pinned now")                              \
	X(attaches, "times that a peer's pinned memory was attached")                       \
	X(attachments, "of those, attachments held now")                                    \
	X(commands, "copies and atomics that the module did on a peer's pinned memory")     \
	X(command_bytes, "their bytes")                                                     \
	X(portable_links, "links made or accepted over Unix sockets")                       \
	X(module_links, "links made or accepted through the module")                        \
	X(module_calls, "ioctls on the module")                                             \
	X(refused_links, "links dropped for a wrong secret, user or version, or for junk")  \
	X(tcp_links, "TCP connections dialled or admitted")                                 \
	X(tcp_sent_bytes, "bytes written to them")                                          \
	X(tcp_received_bytes, "bytes read from them")                                       \
	X(tcp_direct_bytes, "of both, bytes that went from or into a caller's buffer")      \
	X(tcp_writes, "system calls that wrote to them")                                    \
	X(verbs_links, "RDMA connections dialled or admitted")                              \
	X(verbs_requests, "work requests posted to them")                                   \
	X(verbs_inline, "of those, packets that went inline")                               \
	X(verbs_signalled, "of those, requests that asked for a completion")                \
	X(verbs_immediates, "of those, writes that notified by an immediate")               \
	X(verbs_probes, "of those, empty writes that tested a link")                        \
	X(verbs_sent_bytes, "bytes sent on them as packets")                                \
	X(verbs_received_bytes, "bytes received so")                                        \
	X(verbs_read_bytes, "bytes fetched by RDMA read")                                   \
	X(verbs_written_bytes, "bytes stored by RDMA write")                                \
	X(verbs_registrations, "buffers registered with the adapter")                       \
	X(ofi_links, "peers reached through libfabric")                                     \
	X(ofi_sent_bytes, "bytes sent through it as packets")                               \
	X(ofi_received_bytes, "bytes received so")                                          \
	X(ofi_direct_bytes, "other bytes, which went from or into a caller's buffer")       \
	X(ucx_links, "peers reached through UCX")                                           \
	X(ucx_sent_bytes, "bytes sent through it as packets")                               \
	X(ucx_received_bytes, "bytes received so")                                          \
	X(ucx_direct_bytes, "other bytes, which went from or into a caller's buffer")       \
	X(stray_messages, "messages through either that came from no present peer")         \
	X(peers_lost, "peers that died")

struct kc_stats {
#define KC_STAT_FIELD(name, help) uint64_t name;
	KC_STATS(KC_STAT_FIELD)
#undef KC_STAT_FIELD
};

enum kc_status_kind {
	KC_STATUS_SEND,
	KC_STATUS_RECV,
	KC_STATUS_AM,
	KC_STATUS_RMA,
	KC_STATUS_FLUSH,
	KC_STATUS_COLLECTIVE,
};

struct kc_status_note {
	uint16_t kind; /* enum kc_status_kind */
	uint16_t channel;
	int32_t peer; /* or KCOMM_ANY_PEER */
	uint64_t tag; /* for an active message, its id */
	uint64_t ignore;
	uint64_t len;
};

enum kc_status_state { KC_STATUS_UNUSED, KC_STATUS_LIVE, KC_STATUS_CLOSED, KC_STATUS_DEAD };
enum kc_status_host { KC_STATUS_NO_HOST, KC_STATUS_PORTABLE, KC_STATUS_MODULE };

/* How one peer is reached. Each *_error is the errno that closed that path, or 0. */
struct kc_status_peer {
	uint64_t id; /* its endpoint's */
	uint8_t state; /* enum kc_status_state */
	uint8_t transport; /* enum kc_transport_id */
	uint8_t host; /* enum kc_status_host */
	uint8_t streaming; /* large copies to it now use non-temporal stores */
	uint8_t module_error; /* ENODEV: one side has no context */
	uint8_t cma_error; /* ENOTSUP: turned off; ESRCH: in another PID namespace */
	uint8_t map_error;
	uint8_t unused;
};

struct kc_status_page {
	uint64_t magic; /* written last */
	uint32_t version;
	uint32_t size;
	uint64_t id; /* the endpoint's: public, unlike its address */
	uint64_t job; /* the id of rank 0's endpoint; 0 with no job */
	uint64_t context; /* the module's number for it, or 0 */
	int32_t module_error; /* why it has none; ENOTSUP: turned off */
	int32_t rank;
	int32_t ranks;
	uint32_t asleep; /* the notes below are current */
	uint64_t unexpected_max;
	uint64_t alloc_bytes; /* held by kcomm_alloc() */
	uint64_t regions; /* registered now */
	uint64_t region_bytes;
	uint64_t queues; /* rings mapped now, in either direction */
	char name[32];
	struct kc_stats stats;

	uint32_t notes_seq;
	uint32_t peer_rows; /* peers beyond KC_STATUS_PEERS have none */
	uint64_t waits_total; /* only the first KC_STATUS_NOTES of each are listed */
	uint64_t unmatched_total;
	struct kc_status_note waits[KC_STATUS_NOTES];
	struct kc_status_note unmatched[KC_STATUS_NOTES];
	struct kc_status_peer peers[KC_STATUS_PEERS];
};

#endif
