// SPDX-License-Identifier: MIT
/* Start-up, with the test playing a launcher whose replies are written beforehand. */
#include "boot/boot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "boot/pmi_wire.h"
#include "unit.h"

#define RANK_FD 50
#define INIT "cmd=init pmi_version=1 pmi_subversion=1\n"
#define EXTENDED "cmd=response_to_init rc=0 kcomm=1\n"

static const struct kcomm_attr defaults;
static struct kc_boot boot;

/* Makes this rank 1 of 2, and returns the launcher's end. */
static int offer_socket(void)
{
	int ends[2];

	CU_ASSERT_FATAL(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	dup2(ends[1], RANK_FD);
	close(ends[1]);
	clearenv();
	setenv("PMI_FD", "50", 1);
	setenv("PMI_RANK", "1", 1);
	setenv("PMI_SIZE", "2", 1);
	return ends[0];
}

static void converse(void (*rank)(void), const char *replies, const char *requests)
{
	int launcher = offer_socket();
	char heard[1024] = "";

	CU_ASSERT(send(launcher, replies, strlen(replies), 0) >= 0);
	shutdown(launcher, SHUT_WR);
	unit_in_child(rank);
	recv(launcher, heard, sizeof(heard) - 1, MSG_DONTWAIT);
	CU_ASSERT_STRING_EQUAL(heard, requests);
	close(launcher);
}

static void is_alone(void)
{
	char all[3] = "";

	CU_ASSERT(!kc_boot_open(&boot, &defaults) && boot.rank == 0 && boot.size == 1);
	CU_ASSERT(!boot.allgather(&boot, "ab", all, 2) && !strcmp(all, "ab"));
}

TEST(boot, no_launcher_is_one_rank)
{
	clearenv();
	setenv("SLURM_STEP_NUM_TASKS", "1", 1);
	is_alone();
}

TEST(boot, an_unusable_launcher_says_what_to_do)
{
	clearenv();
	setenv("SLURM_STEP_NUM_TASKS", "4", 1);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -ENOTSUP, "--mpi=pmi2");
	setenv("PMIX_RANK", "0", 1);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -ENOTSUP, "PMIx");
	offer_socket();
	setenv("PMI_RANK", "2", 1);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -EINVAL, "PMI_RANK");
}

static int gather_or_fail(const void *mine, void *all, size_t len, void *context)
{
	memcpy(all, mine, len);
	return *(int *)context;
}

TEST(boot, the_callers_allgather_outranks_the_launcher)
{
	int result = 0;
	struct kcomm_attr attr = { .allgather = gather_or_fail, .context = &result, .rank = 2 };
	char all[2] = "";

	setenv("PMIX_RANK", "0", 1);
	ASSERT_FAILS(kc_boot_open(&boot, &attr), -EINVAL, "attr.ranks");
	attr.ranks = 3;
	CU_ASSERT(!kc_boot_open(&boot, &attr) && boot.rank == 2 && boot.size == 3);
	CU_ASSERT(!boot.allgather(&boot, "x", all, 1) && *all == 'x');
	result = 17;
	ASSERT_FAILS(boot.allgather(&boot, "x", all, 1), -EIO, "17");
}

static void joins(void)
{
	char all[7] = "";

	CU_ASSERT(!kc_boot_open(&boot, &defaults) && boot.rank == 1 && boot.size == 2);
	CU_ASSERT(!boot.allgather(&boot, "xyz", all, 3) && !strcmp(all, "abcxyz"));
	CU_ASSERT_EQUAL(fcntl(RANK_FD, F_GETFD), FD_CLOEXEC);
}

TEST(boot, plain_pmi_splits_long_values)
{
	converse(joins,
		 "rc=0 cmd=response_to_init\ncmd=maxes vallen_max=5\ncmd=my_kvsname kvsname=s\n"
		 "cmd=put_result rc=0\ncmd=barrier_out\nvalue=6162  rc=0 cmd=get_result\n"
		 "cmd=put_result rc=0\ncmd=barrier_out\ncmd=get_result rc=0 value=63\n",
		 INIT "cmd=get_maxes\ncmd=get_my_kvsname\n"
		      "cmd=put kvsname=s key=kc-0-1 value=7879\ncmd=barrier_in\n"
		      "cmd=get kvsname=s key=kc-0-0\n"
		      "cmd=put kvsname=s key=kc-1-1 value=7a\ncmd=barrier_in\n"
		      "cmd=get kvsname=s key=kc-1-0\ncmd=finalize\n");
}

#define GATHER "cmd=kcomm_allgather value=78797a\n"
#define GATHERED "cmd=kcomm_gathered rc=0\n616263\n78797a\n"

static void joins_twice_and_forks(void)
{
	joins();
	unit_in_child(is_alone);
	joins();
	kc_boot_rank_lost(0);
	kc_boot_rank_lost(0);
}

TEST(boot, one_init_and_one_finalize_for_the_process)
{
	converse(joins_twice_and_forks, EXTENDED GATHERED GATHERED,
		 INIT GATHER GATHER "cmd=kcomm_lost rank=0\ncmd=finalize\n");
}

static void joins_then_reuses_the_number(void)
{
	joins();
	dup2(socket(AF_UNIX, SOCK_STREAM, 0), RANK_FD);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -EBADF, "closed");
}

TEST(boot, a_closed_socket_is_noticed)
{
	converse(joins_then_reuses_the_number, EXTENDED GATHERED, INIT GATHER);
}

static int expected_error;
static const char *expected_text;

static void fails_to_gather(void)
{
	char all[6];

	CU_ASSERT_EQUAL(kc_boot_open(&boot, &defaults), 0);
	ASSERT_FAILS(boot.allgather(&boot, "xyz", all, 3), expected_error, expected_text);
}

/* With no finalize afterwards, so that the launcher ends the job. */
static void check_failure(const char *replies, int error, const char *text)
{
	expected_error = error;
	expected_text = text;
	converse(fails_to_gather, replies, INIT GATHER);
}

TEST(boot, a_failed_exchange_says_why)
{
	check_failure(EXTENDED "cmd=kcomm_gathered rc=-1 lost=0\n", -ECONNRESET, "rank 0 ended");
	check_failure(EXTENDED "cmd=kcomm_gathered rc=0\n61", -ECONNRESET, "launcher closed");
	check_failure(EXTENDED "cmd=kcomm_gathered rc=0\n6162\n78797a\n", -EPROTO, "rank 0 sent");
	check_failure(EXTENDED "cmd=nonsense\n", -EPROTO, "nonsense");
}

TEST(boot, a_long_line_is_told_its_limit)
{
	static struct kc_pmi_wire wire;
	char *replies;

	ASSERT_FAILS(kc_pmi_wire_call(&wire, "", "%1023s", ""), -EMSGSIZE, "under 1024");
	CU_ASSERT_FATAL(asprintf(&replies, EXTENDED "%8192s\n", "") > 0);
	check_failure(replies, -EPROTO, "over 8192 bytes");
	free(replies);
}

TEST(boot, an_unrelated_descriptor_is_left_alone)
{
	int other_end = offer_socket();
	char byte;

	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -EBADF, "PMI_FD");
	CU_ASSERT_EQUAL(recv(other_end, &byte, 1, MSG_DONTWAIT), -1);
	dup2(STDOUT_FILENO, RANK_FD);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -EBADF, "PMI_FD");
	CU_ASSERT_EQUAL(fcntl(RANK_FD, F_GETFD), 0);
	close(RANK_FD);
	ASSERT_FAILS(kc_boot_open(&boot, &defaults), -EBADF, "PMI_FD");
}
