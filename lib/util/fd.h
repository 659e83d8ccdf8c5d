/* SPDX-License-Identifier: MIT */
/*
 * Descriptors that a forked child must not keep, lest a dead parent look alive.
 * Bracket the call that makes one, so that no fork falls in between:
 *
 *	kc_fd_begin();
 *	fd = kc_fd_end(socket(...));
 */
#ifndef KC_UTIL_FD_H
#define KC_UTIL_FD_H

void kc_fd_begin(void);
/* Returns fd, or -1 with errno set. A negative fd passes through, with errno kept. */
int kc_fd_end(int fd);
/* For one that another library is about to close. Ignores a negative fd. */
void kc_fd_forget(int fd);
/* Ignores a negative fd, and keeps errno. */
void kc_fd_close(int fd);

#endif
