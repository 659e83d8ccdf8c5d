// SPDX-License-Identifier: MIT
/* The input is all that a launcher says to a rank that joins its job. Then it hangs up. */
#include <sys/stat.h>

#include "fuzz.h"
/* NOLINTNEXTLINE(bugprone-suspicious-include): a process takes a launcher's socket only once */
#include "boot/pmi.c"

#define RANKS 3
#define SHARE_LEN 4 /* so few requests that the socket holds them unread */

TARGET(pmi_client)
{
	struct kc_boot boot = { .timeout_ns = KCOMM_FOREVER };
	uint8_t all[RANKS][SHARE_LEN];
	struct stat info;
	int fds[2], err;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds) && !fstat(fds[0], &info));
	require(write(fds[1], input->data, input->len) == (ssize_t)input->len);
	shutdown(fds[1], SHUT_WR);
	pmi = (typeof(pmi)){ .owner = getpid(),
			     .rank = 1,
			     .size = RANKS,
			     .wire = {
				     .fd = fds[0], .device = info.st_dev, .inode = info.st_ino } };
	err = kc_pmi_open(&boot);
	if (!err)
		err = boot.allgather(&boot, "mine", all, SHARE_LEN);
	require(!err || err == -EPROTO || err == -ECONNRESET);
	require(err || pmi.extended || !memcmp(all[1], "mine", SHARE_LEN));
	pmi.owner = 0;
	close(fds[0]);
	close(fds[1]);
}
