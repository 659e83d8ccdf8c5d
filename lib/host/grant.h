/* SPDX-License-Identifier: MIT */
/*
 * Access to a peer's ordinary memory, through the module. An owner pins a range and hands out its
 * grant; a peer of the same user attaches the grant to map it, or names it in commands that the
 * kernel runs. Neither needs a link, or the owner's progress.
 *
 * This is mechanism only. One thread at a time may use a struct kc_grants. Calls return 0 or a
 * negative errno and, as failure is routine for a cache, only kc_grants_open(), kc_pin() and
 * kc_poller_start() set the last error.
 */
#ifndef KC_HOST_GRANT_H
#define KC_HOST_GRANT_H

#include <kcomm_uapi.h>

#include "host/host.h"

struct kc_grants;

/* host is from kc_kernel_open(), and outlives the result. */
int kc_grants_open(struct kc_host *host, struct kc_grants **grants);
/* Stops the poller. Unpin and detach everything first. */
void kc_grants_close(struct kc_grants *grants);

/* ---- Validity, for the owner and for peers ---- */

struct kc_hold {
	const uint32_t *state; /* an enum kcdev_state, which the kernel writes */
	uint32_t handle;
};

/* Before an access. If it is false, kc_hold_check() says why, or clears the suspicion. */
kc_inline bool kc_hold_valid(const struct kc_hold *hold)
{
	return kc_load_acquire(hold->state) == KCDEV_VALID;
}

/* Whether it is known to be stale, with no ioctl to find out. */
kc_inline bool kc_hold_revoked(const struct kc_hold *hold)
{
	return kc_load(hold->state) == KCDEV_REVOKED;
}

/*
 * After an access through a mapping, which a revocation turns into a scratch page. If it is false
 * but kc_hold_check() returns 0, the access stands and must not be repeated. So it does after
 * -ECONNRESET. After -ESTALE, any part of it may or may not have happened.
 */
kc_inline bool kc_hold_still_valid(const struct kc_hold *hold)
{
	kc_fence();
	return kc_hold_valid(hold);
}

/*
 * 0: valid. -ESTALE: unpinned, or its pages were unmapped or replaced. -ECONNRESET: the owner has
 * exited, and its last bytes can still be read. Makes an ioctl only if the region is suspect, as it
 * may be after the owner forks or calls madvise(); that can also fail with -ENOMEM.
 */
int kc_hold_check(struct kc_grants *grants, const struct kc_hold *hold);

/* ---- The owner ---- */

struct kc_pin {
	struct kc_hold hold;
	struct kcdev_grant grant; /* 24 plain bytes, unguessable and never reused */
};

/*
 * rights is KCDEV_READ, KCDEV_WRITE or both, and len is not 0. Every page that the range touches
 * counts against RLIMIT_MEMLOCK, once for each pin, until it is unpinned or turns stale.
 * -EDQUOT: over that limit. -ENOSPC: too many pins and attachments. Evicting may cure both.
 * -EFAULT: not memory that can be pinned with these rights.
 */
int kc_pin(struct kc_grants *grants, const void *addr, size_t len, unsigned rights,
	   struct kc_pin *pin);
/* The bytes that this user has pinned, and the most that this process may take that to. */
int kc_pin_limit(struct kc_grants *grants, uint64_t *used, uint64_t *limit);
/* Once it returns no peer touches the memory, not even a stopped one. A stale pin needs it too. */
void kc_unpin(struct kc_grants *grants, struct kc_pin *pin);

/* ---- A peer, by loads and stores ---- */

/* Only the region's whole pages are mapped: bytes [map_offset, map_offset + map_len) of it. */
struct kc_attachment {
	struct kc_hold hold;
	char *map; /* NULL if map_len is 0, as it is without KCDEV_READ */
	size_t map_offset;
	size_t map_len;
	size_t len;
	unsigned rights;
};

/* -ESTALE: no such grant, or no longer. -ENOSPC: too many pins and attachments. */
int kc_attach(struct kc_grants *grants, const struct kcdev_grant *grant,
	      struct kc_attachment *attachment);
void kc_detach(struct kc_grants *grants, struct kc_attachment *attachment);

/* ---- A peer, by commands ---- */

/*
 * Commands run, and complete, in the order of posting. They need no attachment, and the local side
 * of a get or put is any memory of this process, to be left alone until the completion.
 *
 *	*kc_command_next(grants, request) = (struct kcdev_command){ .op = KCDEV_OP_PUT, ... };
 *	kc_commands_submit(grants);
 *	while (kc_command_reap(grants, &done)) ...
 */
struct kc_command_done {
	void *context;
	/*
	 * 0, -ESTALE, -EACCES, -ERANGE, -EINVAL (a misaligned word), -EFAULT (the local side),
	 * -ENOMEM, or -ECONNRESET (a put or an atomic, and the owner has exited).
	 */
	int error;
	uint64_t value; /* what an atomic found, zero-extended */
};

/* How many more commands fit, of KCDEV_QUEUE_DEPTH. Reaping makes room. */
unsigned kc_commands_room(const struct kc_grants *grants);
/* A slot to fill in whole before the next submit, or NULL if there is no room. */
struct kcdev_command *kc_command_next(struct kc_grants *grants, void *context);
/*
 * Starts what was posted. With no poller, one ioctl runs it all before this returns. With a poller
 * it costs no ioctl, or one to wake it.
 */
void kc_commands_submit(struct kc_grants *grants);
/*
 * Submits, and returns once all of it has completed, in at most one ioctl. Completions do not
 * make the host's descriptor readable, so call this instead of sleeping on one.
 */
void kc_commands_finish(struct kc_grants *grants);
/* Takes the oldest completion, if there is one. No system call. */
bool kc_command_reap(struct kc_grants *grants, struct kc_command_done *done);

/* A thread that runs commands, and sleeps after spin_ns (at most a second) with none. */
int kc_poller_start(struct kc_grants *grants, uint64_t spin_ns);
/* Finishes what was posted. Does nothing if there is no poller. */
void kc_poller_stop(struct kc_grants *grants);

#endif
