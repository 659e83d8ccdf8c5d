/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * The interface of /dev/kcomm, which the module and the library share. docs/module.md explains it.
 *
 * Unknown flags and nonzero reserved fields are -EINVAL. Fields marked "out" are ignored on the
 * way in. A structure may grow: the size in the ioctl's number says how much the caller knows.
 */
#ifndef KCOMM_UAPI_H
#define KCOMM_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KCDEV_PATH "/dev/kcomm"
#define KCDEV_SYSFS "/sys/class/misc/kcomm"
#define KCDEV_VERSION 1

#define KCDEV_SECRET_LEN 16
#define KCDEV_NOTE_LEN 128

#define KCDEV_MAX_LINKS 65536 /* of one context */
#define KCDEV_MAX_NOTES 256 /* waiting at one end of a link */
#define KCDEV_MAX_EVENTS 256 /* fetched by one call */
#define KCDEV_MAX_HANDLES 16384 /* regions and attachments of one context */
#define KCDEV_MAX_HOLDERS 4096 /* handles on one region */
#define KCDEV_MAX_SEGMENT (1ULL << 28)
#define KCDEV_MAX_REGION (1ULL << 36)
#define KCDEV_QUEUE_DEPTH 256

/* ---- Queries, which need no context ---- */

#define KCDEV_FEATURE_LINKS (1U << 0) /* contexts, links and segments */
#define KCDEV_FEATURE_GRANTS (1U << 1) /* regions, attachments and commands */
#define KCDEV_FEATURE_MONITOR (1U << 2) /* generic netlink events */

enum kcdev_limit {
	KCDEV_LIMIT_CONTEXTS,
	KCDEV_LIMIT_LINKS,
	KCDEV_LIMIT_NOTES,
	KCDEV_LIMIT_QUEUE_BYTES,
	KCDEV_LIMIT_PINNED_BYTES, /* RLIMIT_MEMLOCK, which io_uring and others share */
	KCDEV_LIMIT_COUNT,
};

/* All out. The arrays are the calling user's, by enum kcdev_limit; ~0 is no limit. */
struct kcdev_query {
	__u32 version;
	__u32 features;
	__u64 used[8];
	__u64 limit[8];
};

enum kcdev_segment_kind {
	KCDEV_SEGMENT_RING,
	KCDEV_SEGMENT_HOME,
	KCDEV_SEGMENT_KINDS,
};

struct kcdev_segment_info {
	__u64 id;
	__u64 bytes;
	__u64 resident_bytes;
	__u64 peer; /* the context that it was last sent to, or 0 */
	__u32 kind;
	__u32 reserved;
};

/*
 * Lists the segments that a context made, by ascending id, and returns how many it wrote.
 * -ESRCH: no such context, or another user's.
 */
struct kcdev_list_segments {
	__u64 context;
	__u64 first; /* the lowest id wanted */
	__u64 infos; /* struct kcdev_segment_info[count] */
	__u32 count;
	__u32 flags;
};

/* ---- Contexts ---- */

/* Makes the open file a context of the calling process, once. */
struct kcdev_setup {
	__u32 version; /* KCDEV_VERSION, or the call is -EPROTO */
	__u32 flags;
	__u8 secret[KCDEV_SECRET_LEN];
	__u64 context; /* out: never 0, never reused while the module stays loaded */
};

/* Offsets for mmap(MAP_SHARED) on a context. */
#define KCDEV_MAP_STATUS 0ULL /* struct kcdev_status, read-only */
#define KCDEV_MAP_QUEUE (1ULL << 30) /* struct kcdev_queue */
#define KCDEV_MAP_HANDLE(handle) (((__u64)(handle) + 1) * KCDEV_MAX_REGION) /* an attachment */

/* ---- Links and segments ---- */

/*
 * Returns the new link's number. -ECONNREFUSED: no context of this user has that number and
 * secret. -EAGAIN: it has all the links that it may have.
 */
struct kcdev_connect {
	__u64 context;
	__u8 secret[KCDEV_SECRET_LEN];
	__u32 flags;
	__s32 pid; /* out: the other side's, or 0 if it is not visible from here */
};

struct kcdev_link {
	__u32 link;
	__u32 flags;
};

/* -EAGAIN: the mailbox is full. -ECONNRESET: the link has ended. */
struct kcdev_send {
	__u32 link;
	__s32 fd; /* a segment, a memfd or -1; any other file is -EBADFD */
	__u32 flags;
	__u32 reserved;
	__u8 note[KCDEV_NOTE_LEN];
};

/*
 * -EAGAIN: no note. -ECONNRESET: none, and the link has ended.
 * -EMFILE: the note stays, and the link gets another event.
 */
struct kcdev_recv {
	__u32 link;
	__u32 flags;
	__s32 fd; /* out: close-on-exec, or -1 */
	__u32 more; /* out: 0 if the next call would have been -EAGAIN */
	__u8 note[KCDEV_NOTE_LEN]; /* out */
};

#define KCDEV_LINK_NEW (1U << 0) /* somebody has connected */
#define KCDEV_LINK_NOTE (1U << 1)
#define KCDEV_LINK_WAKE (1U << 2)
#define KCDEV_LINK_SPACE (1U << 3) /* a mailbox that refused a note has room */
#define KCDEV_LINK_ENDED (1U << 4)

struct kcdev_link_event {
	__u32 link;
	__u32 events;
	__s32 pid; /* with KCDEV_LINK_NEW, as in struct kcdev_connect */
	__u32 reserved;
};

/* Takes the events of up to count links, oldest first, and returns how many links. */
struct kcdev_events {
	__u64 events; /* struct kcdev_link_event[count] */
	__u32 count;
	__u32 flags;
};

/* Returns a close-on-exec descriptor. -EDQUOT: over the user's cap. */
struct kcdev_segment {
	__u64 len;
	__u32 kind;
	__u32 flags;
};

/* ---- Regions ---- */

#define KCDEV_READ (1U << 0)
#define KCDEV_WRITE (1U << 1)

/* Names a region. One that is wrong, revoked or another user's is -ESTALE. */
struct kcdev_grant {
	__u64 region;
	__u64 key[2];
};

/* A handle's word in struct kcdev_status. */
enum kcdev_state {
	KCDEV_REVOKED, /* for good */
	KCDEV_VALID,
	KCDEV_SUSPECT, /* the pages may have been replaced: KCDEV_IOC_CHECK decides */
	KCDEV_ORPHANED, /* the owner has exited; its last bytes remain */
};

/*
 * Pins memory, and returns a handle. -EDQUOT: over RLIMIT_MEMLOCK. -ENOSPC: no handle is free.
 * -EFAULT: unmapped, or not of a kind that can be pinned with these rights.
 */
struct kcdev_register {
	__u64 addr;
	__u64 len;
	__u32 rights;
	__u32 flags;
	struct kcdev_grant grant; /* out */
};

/* Returns a handle, by which a readable region's whole pages can be mapped. */
struct kcdev_attach {
	struct kcdev_grant grant;
	__u32 flags;
	__u32 rights; /* out */
	__u64 len; /* out */
	__u64 map_offset; /* out: where in the region its first whole page begins */
	__u64 map_len; /* out: 0 if it has none */
};

struct kcdev_handle {
	__u32 handle;
	__u32 flags;
};

/* ---- Commands ---- */

enum kcdev_op {
	KCDEV_OP_GET,
	KCDEV_OP_PUT,
	KCDEV_OP_ADD,
	KCDEV_OP_AND,
	KCDEV_OP_OR,
	KCDEV_OP_XOR,
	KCDEV_OP_MIN,
	KCDEV_OP_MAX,
	KCDEV_OP_SWAP,
	KCDEV_OP_CSWAP,
	KCDEV_OP_COUNT,
};

#define KCDEV_COMMAND_SIGNED (1U << 0) /* for an atomic: how min and max compare */

/* Fields that an operation does not use must be 0. */
struct kcdev_command {
	__u16 op;
	__u16 flags;
	__u32 reserved;
	struct kcdev_grant grant;
	__u64 offset;
	__u64 len; /* 4 or 8 for an atomic */
	union {
		__u64 local; /* get and put: an address in the context's own process */
		__u64 operand;
	};
	__u64 compare;
};

struct kcdev_completion {
	__s32 error; /* 0 or a negative errno */
	__u32 reserved;
	__u64 value; /* what an atomic found, zero-extended */
};

/* What the process writes. Command n, and its completion, are at n % KCDEV_QUEUE_DEPTH. */
struct kcdev_queue {
	__u32 tail; /* commands posted; stored with release ordering */
	__u32 stop; /* nonzero: KCDEV_IOC_POLL returns, once awake */
	__u32 reserved[14];
	struct kcdev_command commands[KCDEV_QUEUE_DEPTH];
};

enum kcdev_poller { KCDEV_POLLER_NONE, KCDEV_POLLER_AWAKE, KCDEV_POLLER_ASLEEP };

/* What the module writes. */
struct kcdev_status {
	__u32 attention; /* how many links have events; the file polls readable unless it is 0 */
	__u32 reserved1[15];
	__u32 head; /* commands completed; to be loaded with acquire ordering */
	__u32 poller; /* enum kcdev_poller; to be loaded after a full fence that follows tail */
	__u32 reserved2[14];
	struct kcdev_completion completions[KCDEV_QUEUE_DEPTH];
	__u32 states[KCDEV_MAX_HANDLES]; /* enum kcdev_state, by handle */
};

#define KCDEV_ENTER_WAKE (1U << 0) /* if there is a poller, only wake it */

/* Returns when the commands posted so far have completed. */
struct kcdev_enter {
	__u32 flags;
	__u32 reserved;
};

#define KCDEV_MAX_SPIN_NS 1000000000ULL

/* Runs commands as they come, until told to stop. -EBUSY: another thread does. */
struct kcdev_poll {
	__u64 spin_ns; /* how long it stays awake with nothing to do */
	__u32 flags;
	__u32 reserved;
};

#define KCDEV_IOC_TYPE 0xBC
#define KCDEV_IOC_QUERY _IOR(KCDEV_IOC_TYPE, 0, struct kcdev_query)
#define KCDEV_IOC_LIST_SEGMENTS _IOW(KCDEV_IOC_TYPE, 1, struct kcdev_list_segments)
#define KCDEV_IOC_SETUP _IOWR(KCDEV_IOC_TYPE, 2, struct kcdev_setup)
#define KCDEV_IOC_CONNECT _IOWR(KCDEV_IOC_TYPE, 3, struct kcdev_connect)
#define KCDEV_IOC_DISCONNECT _IOW(KCDEV_IOC_TYPE, 4, struct kcdev_link)
#define KCDEV_IOC_SEND _IOW(KCDEV_IOC_TYPE, 5, struct kcdev_send)
#define KCDEV_IOC_RECV _IOWR(KCDEV_IOC_TYPE, 6, struct kcdev_recv)
#define KCDEV_IOC_WAKE _IOW(KCDEV_IOC_TYPE, 7, struct kcdev_link)
#define KCDEV_IOC_EVENTS _IOW(KCDEV_IOC_TYPE, 8, struct kcdev_events)
#define KCDEV_IOC_SEGMENT _IOW(KCDEV_IOC_TYPE, 9, struct kcdev_segment)
#define KCDEV_IOC_REGISTER _IOWR(KCDEV_IOC_TYPE, 10, struct kcdev_register)
#define KCDEV_IOC_ATTACH _IOWR(KCDEV_IOC_TYPE, 11, struct kcdev_attach)
/* Ends an attachment, or revokes a region of one's own. */
#define KCDEV_IOC_RELEASE _IOW(KCDEV_IOC_TYPE, 12, struct kcdev_handle)
/* Settles a suspect region. Returns an enum kcdev_state other than KCDEV_SUSPECT. */
#define KCDEV_IOC_CHECK _IOW(KCDEV_IOC_TYPE, 13, struct kcdev_handle)
#define KCDEV_IOC_ENTER _IOW(KCDEV_IOC_TYPE, 14, struct kcdev_enter)
#define KCDEV_IOC_POLL _IOW(KCDEV_IOC_TYPE, 15, struct kcdev_poll)

/* ---- Monitoring, over generic netlink ---- */

#define KCDEV_GENL_NAME "kcomm"
#define KCDEV_GENL_VERSION 1
#define KCDEV_MAX_SUBSCRIBERS 16 /* sockets of one user; more is -EDQUOT */

enum kcdev_genl_command {
	KCDEV_GENL_UNSPEC,
	/* The one request. The socket then gets its user's events, or everybody's for root. */
	KCDEV_GENL_SUBSCRIBE,
	KCDEV_GENL_CONTEXT_OPENED,
	KCDEV_GENL_CONTEXT_CLOSED,
	KCDEV_GENL_PEER_DEAD, /* a process ended with its context open */
	KCDEV_GENL_REGION_INVALIDATED, /* REGION, BYTES: its pages were unmapped or replaced */
	KCDEV_GENL_LIMIT_HIT, /* LIMIT */
};

/* Every event has CONTEXT, PID, UID and LOST. */
enum kcdev_genl_attr {
	KCDEV_ATTR_UNSPEC,
	KCDEV_ATTR_PAD,
	KCDEV_ATTR_CONTEXT, /* u64; 0 if a limit kept it from opening */
	KCDEV_ATTR_PID, /* u32, as the subscriber sees it, or 0 */
	KCDEV_ATTR_UID, /* u32, likewise */
	KCDEV_ATTR_LOST, /* u64: events that this socket has missed so far */
	KCDEV_ATTR_REGION, /* u64 */
	KCDEV_ATTR_BYTES, /* u64 */
	KCDEV_ATTR_LIMIT, /* u32, an enum kcdev_limit */
	KCDEV_ATTR_COUNT,
};

#endif
