/* SPDX-License-Identifier: MIT */
/*
 * kcomm: messages, one-sided access and collectives for parallel programs.
 *
 * Calls return 0 (or a count or an index) on success and a negative errno on
 * failure; kcomm_last_error() then has the cause in words.
 *
 *   -ECONNRESET  the peer died, closed or cannot be reached; status.peer names it
 *   -EMSGSIZE    the buffer was too short; it is filled and status.len is the full length
 *   -ECANCELED   withdrawn by kcomm_cancel()
 *   -EPROTO      the ranks of a group disagree on a collective
 *   -ESTALE      the remote region is gone
 *   -EACCES      the key does not grant this access
 *   -ERANGE      outside the region
 *   -ENOBUFS     a stated limit was reached and waiting cannot help
 *   -ETIMEDOUT   only from a wait; the operation is still pending
 *   -EINTR       only from a wait, after kcomm_wake(); signals alone interrupt nothing
 *   -EAGAIN      only with KCOMM_NOWAIT, and from kcomm_arm()
 *   -EDEADLK     a wait, or a call that frees what a handler runs on, inside a handler
 *   -ECHILD      the endpoint was inherited through fork()
 *   -ESHUTDOWN   a handler posted while its endpoint was being finalized
 *   -EIO         a device failed, here or at the sender
 *   -EINVAL      a bad argument or setting
 *
 * Posting. A call that takes a request and returns 0 completes that request exactly
 * once, however early; a call that fails has queued nothing. A full queue is no
 * failure: the request waits in line. A peer's death is reported through the request.
 * The op and all that describes it (key, iovec array, tiles, header) are copied; the
 * buffer is the library's until completion.
 *
 * Progress. Operations are sure to advance only during calls on their own endpoint,
 * or with its progress thread. Handlers run from progress and waits, never inside a
 * post. They may post, and free their request; a wait inside one is -EDEADLK.
 */
#ifndef KCOMM_H
#define KCOMM_H

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define KCOMM_ANY_PEER INT_MIN /* neither can come from rank - 1 or from an errno */
#define KCOMM_NO_PEER (INT_MIN + 1) /* completes at once with no data: the edge of a grid */
#define KCOMM_ANY_TAG UINT64_MAX /* short-form receives; an ordinary tag in kcomm_post() */
#define KCOMM_FOREVER INT64_MAX /* a timeout of zero or less is a test */
#define KCOMM_ADDRESS_LEN 64
#define KCOMM_EAGER_LEN 4096 /* up to here a send needs room, but no matching receive */
#define KCOMM_CHANNELS 32768
#define KCOMM_AM_IDS 1024
#define KCOMM_AM_HEADER_LEN 256
#define KCOMM_TILE_DIMS 4
#define KCOMM_SHARE_LEN 128

struct kcomm_ep; /* queues and a table of peers; one thread at a time unless thread-safe */
struct kcomm_group; /* an ordered set of an endpoint's peers, for collectives */
struct kcomm_mr; /* a registered region */
struct kcomm_cq; /* a queue of completions */
struct kcomm_counter; /* a count of completions */
struct kcomm_device; /* memory that only copies reach, such as a GPU's */

struct kcomm_status {
	int error;
	int peer;
	uint64_t tag;
	size_t len;
	uint64_t data; /* the sender's immediate word */
	void *buf; /* where the message landed; after KCOMM_CLAIM, the message's handle */
	unsigned flags; /* KCOMM_DATA, KCOMM_NOTIFY, KCOMM_MORE */
};

/* The caller's storage, staying put until complete. Posting sets it up; a zeroed one is idle. */
struct kcomm_req {
	struct kcomm_status status;
	void *context; /* the caller's; the library never touches it */
	uint64_t opaque[9];
};

/* Plain bytes that can be sent to a peer: the owner, the range and the rights. */
struct kcomm_key {
	uint64_t opaque[8];
};

/* ---- Endpoints and peers ---- */

enum {
	KCOMM_THREAD_SAFE = 1 << 0, /* any thread may post, wait and progress */
	KCOMM_PROGRESS_THREAD = 1 << 1, /* a library thread progresses; implies thread-safe */
	KCOMM_NETWORK = 1 << 2, /* kcomm_open(): listen for other nodes too; a job decides itself */
};

enum kcomm_peer_event {
	KCOMM_PEER_JOINED, /* a stranger made contact and was given this index */
	KCOMM_PEER_CLOSED, /* it called kcomm_finalize(), or removed this endpoint */
	KCOMM_PEER_DIED,
};

/* Zeros, and a NULL attr, mean the defaults. */
struct kcomm_attr {
	size_t size; /* sizeof(struct kcomm_attr) */
	unsigned flags;
	const char *name; /* shown by kcommctl; the default is the program's name */
	int64_t linger_ns; /* overrides KCOMM_LINGER; negative for no wait at all */
	size_t unexpected_max; /* overrides KCOMM_UNEXPECTED_MAX */
	void *context; /* passed to the callbacks below */
	/* A handler, told of each event after that peer's last message. */
	void (*on_peer)(struct kcomm_ep *ep, int peer, enum kcomm_peer_event event, void *context);
	/*
	 * Lets kcomm_init() leave the launcher alone, say inside an MPI program. It gathers
	 * len bytes from each of the ranks into all, in rank order, and returns 0 on success.
	 */
	int (*allgather)(const void *mine, void *all, size_t len, void *context);
	int rank;
	int ranks;
};

/*
 * Joins the job. With no launcher: one rank. With a launcher that cannot be used: an
 * error. It may be called again, in the same order on every rank, for another endpoint.
 */
int kcomm_init(const struct kcomm_attr *attr, struct kcomm_ep **ep);
/*
 * Cancels its receives, tells peers that it will match nothing more, waits up to
 * linger_ns for its own sends, and frees everything: queues, counters, regions and
 * kcomm_alloc() memory too. It is not a barrier. -ETIMEDOUT says that sends were dropped.
 */
int kcomm_finalize(struct kcomm_ep *ep);
/* In a job, peer i is rank i. An endpoint with no job is rank 0 of 1, and its own peer 0. */
int kcomm_rank(const struct kcomm_ep *ep);
int kcomm_size(const struct kcomm_ep *ep);
/* The same among the ranks on this node: those under one kernel, in one network namespace. */
int kcomm_local_rank(const struct kcomm_ep *ep);
int kcomm_local_size(const struct kcomm_ep *ep);
/* Collective: one more endpoint with the same ranks and nothing shared, for another thread. */
int kcomm_clone(struct kcomm_ep *ep, const struct kcomm_attr *attr, struct kcomm_ep **clone);
/* This thread's last failure as a sentence: the cause and what to do about it. */
const char *kcomm_last_error(void);
/* Returns status->error, and makes it the last failure: for events, which no wait has returned. */
int kcomm_explain(struct kcomm_ep *ep, const struct kcomm_status *status);
const char *kcomm_version(void);

/* Without a job: clients and servers. An address is a secret; whoever has it gets in. */
int kcomm_open(const struct kcomm_attr *attr, struct kcomm_ep **ep);
int kcomm_address(struct kcomm_ep *ep, uint8_t address[KCOMM_ADDRESS_LEN]);
/*
 * Never blocks. Returns the peer's index, the same for the same address.
 * A stranger who writes first gets one too.
 */
int kcomm_peer_add(struct kcomm_ep *ep, const uint8_t address[KCOMM_ADDRESS_LEN]);
int kcomm_peer_address(struct kcomm_ep *ep, int peer, uint8_t address[KCOMM_ADDRESS_LEN]);
/*
 * Fails its pending operations and drops its unmatched messages. Only after this may the
 * index be reused. The ranks of a job, and the endpoint itself, cannot be removed.
 */
int kcomm_peer_remove(struct kcomm_ep *ep, int peer);

/* ---- Tagged messages ---- */

/*
 * To oneself too. Those from one sender match in the order sent, whatever their sizes,
 * and the oldest matching receive wins, wildcard or exact. A send is complete when its
 * buffer may be reused.
 */
int kcomm_isend(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len,
		struct kcomm_req *req);
int kcomm_irecv(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf, size_t len,
		struct kcomm_req *req);
/* Post and wait, never interrupted. status may be NULL. */
int kcomm_send(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len);
int kcomm_recv(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf, size_t len,
	       struct kcomm_status *status);
/* A send with KCOMM_INJECT. */
int kcomm_inject(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len);

/* ---- The general form ---- */

enum kcomm_opcode {
	KCOMM_OP_SEND = 1,
	KCOMM_OP_RECV,
	KCOMM_OP_PROBE, /* completes with a matching message's status, and leaves it there */
	KCOMM_OP_AM,
	KCOMM_OP_PUT,
	KCOMM_OP_GET,
	KCOMM_OP_ATOMIC,
	KCOMM_OP_FLUSH, /* see kcomm_flush() */
};

enum {
	/* Send, active message, notifying put: op.data travels too. Also set in the status. */
	KCOMM_DATA = 1 << 0,
	/*
	 * Put: once the bytes are visible, the target gets an empty message with op's tag,
	 * channel and data. Also set in the status of that message.
	 */
	KCOMM_NOTIFY = 1 << 1,
	/* Status only: one message of a KCOMM_MULTI receive, which goes on. */
	KCOMM_MORE = 1 << 2,
	/* Send: complete only once a receive has matched it. */
	KCOMM_SYNC = 1 << 3,
	/* Send, active message: complete only once every byte is in the peer's process. */
	KCOMM_DELIVERY = 1 << 4,
	/* -EAGAIN instead of waiting in line. Probe: -EAGAIN if nothing matches now. */
	KCOMM_NOWAIT = 1 << 5,
	/*
	 * Send, active message, put, of up to KCOMM_EAGER_LEN: copied before the call returns,
	 * so it needs no request, and a peer known to be gone fails the call. Past 4 MiB of
	 * copies in line, the call waits for room. Where it cannot, they may grow to
	 * KCOMM_UNEXPECTED_MAX, and then it is -ENOBUFS.
	 */
	KCOMM_INJECT = 1 << 6,
	/* Probe: hide the message from all others; status.buf is its handle, for op.message. */
	KCOMM_CLAIM = 1 << 7,
	/*
	 * Receive, into a plain buffer, with a cq or a handler: take message after message,
	 * each at the next multiple of 8 bytes (an empty one uses 8), each an event with
	 * KCOMM_MORE. The receive itself completes last, with the bytes used, once fewer than
	 * min_free are left or the next message does not fit.
	 */
	KCOMM_MULTI = 1 << 8,
	/* One-sided: start after earlier one-sided operations on this peer have completed. */
	KCOMM_FENCE = 1 << 9,
	/*
	 * Over a network, posts share system calls, so one may be held back until the next wait or
	 * progress. With this, all that there is room for has left when the post returns,
	 * or for a handler's post, when the progress that ran it does.
	 */
	KCOMM_PROMPT = 1 << 10,
};

/*
 * A block of a larger array. Element (i, j, k, l) is the size bytes at
 * buf + i * stride[0] + j * stride[1] + ..., and they travel with i varying fastest.
 */
struct kcomm_tile {
	size_t size;
	unsigned dims; /* 1 to KCOMM_TILE_DIMS */
	size_t count[KCOMM_TILE_DIMS];
	ptrdiff_t stride[KCOMM_TILE_DIMS]; /* in bytes; may be negative */
};

enum kcomm_type {
	KCOMM_I8,
	KCOMM_U8,
	KCOMM_I16,
	KCOMM_U16,
	KCOMM_I32,
	KCOMM_U32,
	KCOMM_I64,
	KCOMM_U64,
	KCOMM_F32,
	KCOMM_F64,
	KCOMM_F16, /* IEEE 754 binary16 */
	KCOMM_BF16, /* bfloat16 */
};

/* For the 32- and 64-bit types. Floats have add, min, max and swap. */
enum kcomm_atomic {
	KCOMM_ATOMIC_ADD,
	KCOMM_ATOMIC_AND,
	KCOMM_ATOMIC_OR,
	KCOMM_ATOMIC_XOR,
	KCOMM_ATOMIC_MIN,
	KCOMM_ATOMIC_MAX,
	KCOMM_ATOMIC_SWAP,
	KCOMM_ATOMIC_CSWAP,
};

union kcomm_value {
	uint64_t u64;
	int64_t i64;
	uint32_t u32;
	int32_t i32;
	double f64;
	float f32;
};

/*
 * A device's event, such as a cl_event or a CUevent, for which an operation waits. Only then does
 * it start, and take its place in any order. The event must last until the operation completes.
 */
struct kcomm_after {
	struct kcomm_device *device;
	void *event;
};

/* A completion, as a queue or a handler gets it. Its request is idle from then on. */
struct kcomm_event {
	struct kcomm_status status;
	void *context; /* the op's */
	struct kcomm_req *req; /* as posted, so possibly NULL */
};

typedef void kcomm_handler(struct kcomm_ep *ep, const struct kcomm_event *event);

/* A reusable description. Fill it with designated initialisers: zeros are the defaults. */
struct kcomm_op {
	enum kcomm_opcode opcode;
	unsigned flags;
	int peer;
	uint16_t channel; /* no wildcard crosses channels; the short forms use 0 */
	uint16_t am_id;
	uint64_t tag;
	uint64_t ignore; /* receive, probe: the tag bits that need not match */
	uint64_t data;

	/*
	 * The local buffer, which receives, gets and atomics write: buf and len; or a tile
	 * at buf; or len entries of iov; or, for a send or an active message of len bytes up
	 * to KCOMM_EAGER_LEN, fill(), which builds it in the library's buffer during the post
	 * and must not call the library. An atomic stores the old value at buf, if not NULL.
	 */
	const void *buf;
	size_t len;
	const struct kcomm_tile *tile;
	const struct iovec *iov;
	void (*fill)(void *payload, size_t len, void *context);

	/* If not NULL, buf is this device's, and the bytes or the tile start at buf_offset in it. */
	struct kcomm_device *device;
	size_t buf_offset;
	struct kcomm_after after;

	/* Who is told, besides the request: a cq or a handler, and a counter. */
	struct kcomm_cq *cq;
	kcomm_handler *handler;
	struct kcomm_counter *counter;
	void *context;

	void *message; /* receive: take this claimed message, or active message's payload */
	size_t min_free; /* KCOMM_MULTI */
	const void *header; /* active message: up to KCOMM_AM_HEADER_LEN bytes */
	size_t header_len;

	/* One-sided: a key, or else peer and the id that it gave the region. */
	const struct kcomm_key *key;
	uint64_t region;
	uint64_t offset;
	const struct kcomm_tile *remote_tile; /* at offset; as many bytes as the local buffer */
	enum kcomm_atomic atomic;
	enum kcomm_type type;
	union kcomm_value operand;
	union kcomm_value compare;

	uint64_t reserved[2]; /* zero */
};

/* req may be NULL if the op has a cq, a handler, a counter or KCOMM_INJECT. */
int kcomm_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req);

/* ---- Waiting ---- */

/*
 * Waits drive progress, and return status.error. A request that a wait has returned is
 * idle again, and waiting for an idle one returns its last status.error at once.
 */
int kcomm_wait(struct kcomm_ep *ep, struct kcomm_req *req, int64_t timeout_ns);
/* Waits for all of them, then returns the first error in array order, skipping idle ones. */
int kcomm_waitall(struct kcomm_ep *ep, struct kcomm_req *reqs, size_t count, int64_t timeout_ns);
/* The index of a complete request, skipping idle ones; -ENOENT when all are idle. */
int kcomm_waitany(struct kcomm_ep *ep, struct kcomm_req *reqs, size_t count, int64_t timeout_ns);
/* False only while it is pending. Drives no progress. */
bool kcomm_done(const struct kcomm_req *req);
/*
 * Sends too. Never blocks; -ENOENT if already complete. The request then completes,
 * delivered or -ECANCELED, never both. A transfer that has begun is delivered.
 */
int kcomm_cancel(struct kcomm_ep *ep, struct kcomm_req *req);
/*
 * Waits until every send, active message and one-sided operation posted to peer so far
 * has completed and reached it. Returns the first error of an injected put among them.
 */
int kcomm_flush(struct kcomm_ep *ep, int peer, int64_t timeout_ns);
/* Never blocks. Returns how many requests it completed, plus active messages handled. */
int kcomm_progress(struct kcomm_ep *ep);
/*
 * From any thread or a signal handler. Interrupts one wait: the current one, or else the
 * next that has to wait. Calls that both post and wait, and collectives, are not affected.
 */
int kcomm_wake(struct kcomm_ep *ep);
/*
 * For event loops: one descriptor for data, send space and deaths, on every transport.
 * Loop: progress, look at your requests, arm, poll for POLLIN. On -EAGAIN from arm,
 * start again. Any other call disarms. Never read or close the descriptor.
 */
int kcomm_fd(struct kcomm_ep *ep);
int kcomm_arm(struct kcomm_ep *ep);

/* A queue has no size to choose. Destroying one with operations pending is -EBUSY. */
int kcomm_cq_create(struct kcomm_ep *ep, struct kcomm_cq **cq);
int kcomm_cq_destroy(struct kcomm_cq *cq);
/* Takes up to max events, oldest first, and returns how many. Drives no progress. */
int kcomm_cq_pop(struct kcomm_cq *cq, struct kcomm_event *events, size_t max);
/* The same, waiting for at least one. */
int kcomm_cq_wait(struct kcomm_cq *cq, struct kcomm_event *events, size_t max, int64_t timeout_ns);

/* A counter counts completions, failed ones included. -EBUSY as for queues. */
int kcomm_counter_create(struct kcomm_ep *ep, struct kcomm_counter **counter);
int kcomm_counter_destroy(struct kcomm_counter *counter);
uint64_t kcomm_counter_read(const struct kcomm_counter *counter);
/* How many of those failed. */
uint64_t kcomm_counter_errors(const struct kcomm_counter *counter);
int kcomm_counter_add(struct kcomm_counter *counter, uint64_t amount);
/* Waits for the count to reach threshold, or returns the first failure since the last wait. */
int kcomm_counter_wait(struct kcomm_counter *counter, uint64_t threshold, int64_t timeout_ns);

/* ---- Active messages ---- */

/*
 * Up to KCOMM_EAGER_LEN the payload is here, 8-byte aligned like the header, and both last
 * until the handler returns. Above it payload is NULL: name the destination, now or later,
 * by a KCOMM_OP_RECV with op.message. Until then the send stays pending.
 */
struct kcomm_am {
	int peer;
	unsigned id;
	const void *header;
	size_t header_len;
	const void *payload;
	size_t len;
	uint64_t data;
	void *message;
};

typedef void kcomm_am_handler(struct kcomm_ep *ep, const struct kcomm_am *am, void *context);

/* Messages from one sender to one id are handled in order, and wait while handler is NULL. */
int kcomm_am_register(struct kcomm_ep *ep, unsigned id, kcomm_am_handler *handler, void *context);
/* An active message with KCOMM_INJECT and no header. */
int kcomm_am_inject(struct kcomm_ep *ep, int peer, unsigned id, const void *buf, size_t len);

/* ---- Memory and one-sided access ---- */

/* Zeroed memory that local peers can map, with or without the module. A forked child shares it. */
int kcomm_alloc(struct kcomm_ep *ep, size_t len, void **ptr);
/* -EBUSY while a region is registered in it. */
int kcomm_free(struct kcomm_ep *ep, void *ptr);

/*
 * One-sided access, unordered unless fenced. A completed put is visible at the target.
 * A region that cannot be pinned still works, by a slower path; only with KCOMM_PIN is
 * that an error. Deregister before freeing: only a pinned region makes that mistake -ESTALE.
 */
enum { KCOMM_REMOTE_READ = 1, KCOMM_REMOTE_WRITE = 2, KCOMM_PIN = 4 }; /* atomics need both */
int kcomm_mr_register(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags,
		      struct kcomm_mr **mr);
/* The same, also reachable as op.peer and op.region. -EEXIST if the id is in use. */
int kcomm_mr_register_id(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags, uint64_t id,
			 struct kcomm_mr **mr);
int kcomm_mr_key(const struct kcomm_mr *mr, struct kcomm_key *key);
/* Once this returns, no peer's operation touches the memory. */
int kcomm_mr_deregister(struct kcomm_mr *mr);
/*
 * 1 if operations with this key complete while its owner computes, 0 if they need its
 * progress. The answer itself needs that once, unless the owner has sent here before.
 */
int kcomm_key_direct(struct kcomm_ep *ep, const struct kcomm_key *key, int64_t timeout_ns);
int kcomm_put(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, const void *buf,
	      size_t len, struct kcomm_req *req);
int kcomm_get(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, void *buf,
	      size_t len, struct kcomm_req *req);
int kcomm_fetch_add(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, uint64_t add,
		    uint64_t *old, struct kcomm_req *req);

/* ---- Device memory ---- */

/*
 * kind is "opencl", with a cl_command_queue whose context and device are used; or "cuda", with a
 * CUcontext, or NULL for the current one. Copies run on a queue of the library's own.
 */
int kcomm_device_open(struct kcomm_ep *ep, const char *kind, void *native,
		      struct kcomm_device **device);
/* -EBUSY while operations are pending on it. kcomm_finalize() closes all devices. */
int kcomm_device_close(struct kcomm_device *device);

/*
 * Part of a device's buffer: planes of rows of width bytes, none of them 0. row_pitch is at least
 * width, and plane_pitch is a multiple of row_pitch and at least rows of them.
 */
struct kcomm_box {
	void *buf;
	size_t offset;
	size_t width;
	size_t rows;
	size_t row_pitch;
	size_t planes;
	size_t plane_pitch;
};

/*
 * A kind of memory. Each call gets the device's context, returns 0 or a negative errno, and must
 * neither wait for the caller's own work on the device nor call the library.
 */
struct kcomm_device_ops {
	size_t size; /* sizeof(struct kcomm_device_ops) */
	const char *kind;

	/* Each starts a copy. On the host the box's bytes are packed. */
	int (*copy_out)(void *context, const struct kcomm_box *from, void *host);
	int (*copy_in)(void *context, const struct kcomm_box *to, const void *host);
	/* Makes an event that happens once every copy so far has finished; or waits for them, and fails. */
	int (*mark)(void *context, void **event);
	/* 1 if the event, from mark() or from an op, has happened; 0 if not yet. */
	int (*test)(void *context, void *event);
	void (*release)(void *context, void *event);

	/* The rest are optional. Memory that cannot be pinned is used as it is. */
	int (*pin)(void *context, void *host, size_t len, void **pinned);
	void (*unpin)(void *context, void *host, void *pinned);
	/* Names len bytes for another process on this node, whose device has the same kind. */
	int (*share)(void *context, void *buf, size_t offset, size_t len,
		     uint8_t handle[KCOMM_SHARE_LEN]);
	/* Like copy_in(), from those bytes. If either of these fails, the host carries the bytes. */
	int (*copy_shared)(void *context, const struct kcomm_box *to,
			   const uint8_t handle[KCOMM_SHARE_LEN], size_t offset);
	/* Why the last call failed, in words. */
	const char *(*why)(void *context);
	void (*close)(void *context);
};

/* Opens a device of the caller's own kind. ops is copied. */
int kcomm_device_register(struct kcomm_ep *ep, const struct kcomm_device_ops *ops, void *context,
			  struct kcomm_device **device);

/* ---- Collectives ---- */

/*
 * A group numbers its members from 0. All of them post the same collectives in the same
 * order, and those of one group complete in that order; different groups are independent.
 *
 * A collective fails with -ECONNRESET if a member that it needs has died, closed or given the
 * group up, and with -EPROTO if members disagree on its kind, root, count, type or reduction.
 * status.peer is that member's index in the endpoint. A rank that needs nothing from the member
 * may still succeed. After a failure every collective of the group fails: make another group.
 * kcomm_cancel() on a pending collective gives its group up.
 */

#define KCOMM_NO_GROUP (-1) /* the colour of a rank that joins none */

/* The ranks of the job. It belongs to the endpoint. NULL on failure. */
struct kcomm_group *kcomm_world(struct kcomm_ep *ep);
/*
 * A group of these peers, this endpoint among them, in this order. It never blocks, and only
 * those listed call it, so survivors can go on after a death.
 */
int kcomm_group_create(struct kcomm_ep *ep, const int *peers, int count,
		       struct kcomm_group **group);
/* Collective: a group for each colour, ordered by key, then by rank. KCOMM_NO_GROUP gets NULL. */
int kcomm_group_split(struct kcomm_group *group, int colour, int key, struct kcomm_group **part);
/* Not collective. Its pending collectives are cancelled. kcomm_finalize() frees all groups. */
int kcomm_group_free(struct kcomm_group *group);
int kcomm_group_rank(const struct kcomm_group *group);
int kcomm_group_size(const struct kcomm_group *group);
/* The index that the endpoint has for this member. */
int kcomm_group_peer(const struct kcomm_group *group, int rank);
/* The rank in this group of the member that failed its collectives, or -ENOENT. */
int kcomm_group_failed(const struct kcomm_group *group);

/*
 * Integers wrap. The minimum or maximum with a NaN is a NaN, and -0 is less than +0. Floats get
 * the same bits on every rank, and in every run with as many ranks, wherever they are.
 */
enum kcomm_reduction {
	KCOMM_SUM,
	KCOMM_PROD,
	KCOMM_MIN,
	KCOMM_MAX,
	KCOMM_AND, /* these three are bitwise, and for integers */
	KCOMM_OR,
	KCOMM_XOR,
};

/*
 * The caller's own reduction: acc[i] = acc[i] op next[i], for count elements. It must be
 * associative and must not call the library. acc always comes from lower ranks than next.
 */
typedef void kcomm_combine(void *acc, const void *next, size_t count, void *context);

/*
 * A block is count elements; "blocks" are one for each rank, in rank order. A buffer that
 * only the root uses is ignored elsewhere. in == out means in place: a rank's own block is,
 * or stays, where it belongs among the blocks; reduce-scatter leaves its result at the start.
 */
enum kcomm_collective {
	KCOMM_BARRIER = 1,
	KCOMM_BROADCAST, /* in: the root's block;   out: a block */
	KCOMM_REDUCE, /* in: a block;               out: the root's block */
	KCOMM_ALLREDUCE, /* in: a block;            out: a block */
	KCOMM_REDUCE_SCATTER, /* in: blocks;        out: a block */
	KCOMM_GATHER, /* in: a block;               out: the root's blocks */
	KCOMM_SCATTER, /* in: the root's blocks;    out: a block */
	KCOMM_ALLGATHER, /* in: a block;            out: blocks */
	KCOMM_ALLTOALL, /* in: blocks;              out: blocks */
};

/* Blocks of different sizes: an entry for each rank, in elements. */
struct kcomm_blocks {
	const size_t *counts; /* NULL: each block has the collective's count */
	const size_t *offsets; /* NULL: one after another. Reduce-scatter takes none. */
};

/* Fill it with designated initialisers: zeros are the defaults, and the default type is bytes. */
struct kcomm_coll {
	enum kcomm_collective kind;
	int root;
	const void *in;
	void *out;
	size_t count; /* ignored where counts has this rank's entry */
	struct kcomm_blocks in_blocks; /* where in has blocks; all-to-all in place uses out's */
	struct kcomm_blocks out_blocks; /* where out has blocks */
	enum kcomm_type type;
	enum kcomm_reduction reduction;
	kcomm_combine *combine; /* replaces reduction */
	size_t element_size; /* replaces type: up to 4096 bytes, and a reduction needs combine */

	/*
	 * If not NULL, in and out are this device's. Each starts at its offset in bytes, and may be
	 * a tile of exactly its length. In place, the offsets and the tiles are the same too.
	 */
	struct kcomm_device *device;
	size_t in_offset;
	size_t out_offset;
	const struct kcomm_tile *in_tile;
	const struct kcomm_tile *out_tile;
	struct kcomm_after after; /* it keeps its place among the group's collectives */

	/* Who is told, besides the request, as in struct kcomm_op. */
	struct kcomm_cq *cq;
	kcomm_handler *handler;
	struct kcomm_counter *counter;
	void *context; /* for those, and for combine */

	uint64_t reserved[2]; /* zero */
};

/* Posts a collective, for any of the waits. coll and its arrays are copied. */
int kcomm_coll_post(struct kcomm_group *group, const struct kcomm_coll *coll,
		    struct kcomm_req *req);
/* Posts and waits, never interrupted, as do the short forms below. */
int kcomm_coll_run(struct kcomm_group *group, const struct kcomm_coll *coll);

int kcomm_barrier(struct kcomm_group *group);
int kcomm_broadcast(struct kcomm_group *group, void *buf, size_t len, int root);
int kcomm_reduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		 enum kcomm_type type, enum kcomm_reduction reduction, int root);
int kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		    enum kcomm_type type, enum kcomm_reduction reduction);
/* count and len are those of one block. */
int kcomm_reduce_scatter(struct kcomm_group *group, const void *in, void *out, size_t count,
			 enum kcomm_type type, enum kcomm_reduction reduction);
int kcomm_gather(struct kcomm_group *group, const void *in, void *out, size_t len, int root);
int kcomm_scatter(struct kcomm_group *group, const void *in, void *out, size_t len, int root);
int kcomm_allgather(struct kcomm_group *group, const void *in, void *out, size_t len);
int kcomm_alltoall(struct kcomm_group *group, const void *in, void *out, size_t len);

/* ---- Seeing what goes on ---- */

/* The endpoint's counters by name, or -ENOENT. kcomm_stat_name() lists them, ending with NULL. */
const char *kcomm_stat_name(size_t index);
int kcomm_stat(struct kcomm_ep *ep, const char *name, uint64_t *value);

enum kcomm_log_level {
	KCOMM_LOG_OFF,
	KCOMM_LOG_ERROR,
	KCOMM_LOG_WARN,
	KCOMM_LOG_INFO,
	KCOMM_LOG_DEBUG,
};

typedef void kcomm_log_hook(enum kcomm_log_level level, const char *line, void *context);

/* For the whole process. NULL restores the default hook, which writes to standard error. */
void kcomm_log_set_hook(kcomm_log_hook *hook, void *context);
/* Overrides KCOMM_LOG. */
void kcomm_log_set_level(enum kcomm_log_level level);

struct kcomm_setting {
	const char *name; /* the environment variable */
	const char *accepts;
	const char *fallback; /* the default */
	const char *help;
	char value[128]; /* in effect, spelt the standard way */
};

/* -ENOENT past the last; -EINVAL, with all but value filled in, if it is set wrongly. */
int kcomm_setting(size_t index, struct kcomm_setting *setting);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
