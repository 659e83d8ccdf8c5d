/* SPDX-License-Identifier: MIT */
/*
 * What one node offers: links between endpoints, and shared segments to pass over them.
 * The portable host uses Unix sockets and memfds; the kernel host uses /dev/kcomm.
 *
 * A link is two-way, and carries small notes in order, each with at most one segment.
 * The side that connects may send at once. What it sent is received even if it dies
 * before the other side has accepted; the link's end is reported after the last note.
 *
 * A segment is a descriptor that anyone who holds it can mmap(MAP_SHARED), whichever
 * host made it and whichever carried it. It is zeroed, takes memory only where touched,
 * never shrinks, and lives while anyone holds or maps it.
 *
 * No call blocks. Descriptors come from, and go back to, util/fd.h.
 */
#ifndef KC_HOST_HOST_H
#define KC_HOST_HOST_H

#include <sys/types.h>

#include "util/base.h"
#include "util/status_page.h"

#define KC_SECRET_LEN 16
#define KC_NOTE_LEN 128

/* How to reach an endpoint on this node. */
struct kc_host_name {
	uint64_t id; /* random and public; names its socket */
	uint64_t context; /* the module's number for it, or 0 */
	uint8_t secret[KC_SECRET_LEN];
};

enum kc_segment_kind {
	KC_SEGMENT_RING,
	KC_SEGMENT_HOME, /* an endpoint's doorbell and bulk buffers */
};

struct kc_host;

struct kc_link {
	struct kc_host *host;
	void *owner; /* the upper layer's */
	pid_t pid; /* of the other side as seen from here, or 0: a hint, never an identity */
};

/* Called from service(). They may call anything on any link, close() included. */
struct kc_host_upcalls {
	/* A process of the same user has connected. Its notes may be waiting already. */
	void (*accepted)(void *upper, struct kc_link *link);
	/* A note, a wake or the link's end may have come. The callee calls recv() until 0. */
	void (*readable)(void *upper, struct kc_link *link);
};

struct kc_host_ops {
	/* Its links are closed first. */
	void (*close)(struct kc_host *host);
	/* -EAGAIN: the other side's backlog is full. -ECONNREFUSED: nobody has that name. */
	int (*connect)(struct kc_host *host, const struct kc_host_name *name,
		       struct kc_link **link);
	/* Makes the upcalls for all that has happened so far. Returns how many, or an error. */
	int (*service)(struct kc_host *host);
	/* Returns a descriptor. */
	int (*segment_create)(struct kc_host *host, enum kc_segment_kind kind, size_t len);

	/* segment stays the caller's, or is -1. -EAGAIN: try later. -ECONNRESET: it has ended. */
	int (*send)(struct kc_link *link, const uint8_t note[KC_NOTE_LEN], int segment);
	/*
	 * 1: a note, and a descriptor or -1 in *segment. 0: nothing for now.
	 * -ECONNRESET: the other side has closed or died, and no note is left.
	 * -EMFILE: no descriptor is free, and the note stays.
	 */
	int (*recv)(struct kc_link *link, uint8_t note[KC_NOTE_LEN], int *segment);
	/*
	 * Makes the other side's fd readable until its next service(), accepted or not.
	 * False if the kernel is short of memory for that.
	 */
	bool (*wake)(struct kc_link *link);
	void (*disconnect)(struct kc_link *link);
};

struct kc_host {
	const struct kc_host_ops *ops;
	int fd; /* readable, level-triggered, while service() has work */
	/* If not NULL: nonzero while service() has work, to be read with no system call. */
	const uint32_t *attention;
};

/* What a host is opened with. All of it outlives the host. */
struct kc_host_config {
	const struct kc_host_upcalls *upcalls;
	void *upper;
	struct kc_stats *stats;
};

/* Listens under name->id. */
int kc_portable_open(const struct kc_host_config *config, const struct kc_host_name *name,
		     struct kc_host **host);
/*
 * Opens a context that admits whoever presents name->secret, and sets name->context.
 * Fails with a message that says what to do, if the module is absent, out of reach or of
 * another version.
 */
int kc_kernel_open(const struct kc_host_config *config, struct kc_host_name *name,
		   struct kc_host **host);

#endif
