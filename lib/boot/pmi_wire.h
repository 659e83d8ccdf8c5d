/* SPDX-License-Identifier: MIT */
/* Requests and replies on the launcher's socket. Every failure leaves a message. */
#ifndef KC_BOOT_PMI_WIRE_H
#define KC_BOOT_PMI_WIRE_H

#include <sys/types.h>

#include "boot/pmi_line.h"
#include "util/base.h"

struct kc_pmi_wire {
	int fd;
	dev_t device; /* with inode, tells the socket from a later user of its number */
	ino_t inode;
	bool out_of_step; /* the reply to a barrier that timed out may still come */
	const char *line; /* the last one read, without its newline */
	size_t start, end; /* the unread part of input */
	char input[8 * KC_PMI_LINE_LEN];
};

/* Takes fd if it can be a launcher's socket, and makes it close-on-exec. Writes nothing. */
int kc_pmi_wire_adopt(struct kc_pmi_wire *wire, int fd);
/* False once the program, or an MPI library in it, has closed the socket. Leaves no message. */
bool kc_pmi_wire_intact(const struct kc_pmi_wire *wire);
/* Waits for the next line. */
int kc_pmi_wire_read(struct kc_pmi_wire *wire);
/* Sends one line, then reads a reply whose cmd is expected and which reports success. */
kc_printf(3) int kc_pmi_wire_call(struct kc_pmi_wire *wire, const char *expected,
				  const char *format, ...);
/*
 * Meets the other ranks. After a timeout every request fails, but the socket stays open: a launcher
 * that saw it shut would kill this process before it could report the error.
 */
int kc_pmi_wire_barrier(struct kc_pmi_wire *wire, int64_t timeout_ns);

#endif
