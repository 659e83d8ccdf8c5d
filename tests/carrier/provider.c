// SPDX-License-Identifier: MIT
/* When ofi is chosen, which provider it takes, and that it keeps to that provider's rules. */
#include <rdma/fabric.h>
#include <sched.h>

#include "carrier.h"

static void use_defaults(void)
{
	OK(unsetenv("KCOMM_TRANSPORTS"));
	OK(unsetenv("KCOMM_OFI_PROVIDER"));
}

/* Puts a /sys in place that has only this folder. */
static void mock_sys(const char *folder)
{
	OK(unshare(CLONE_NEWNS));
	shell("mount --make-rprivate / && mount -t tmpfs none /sys && mkdir -p /sys/%s", folder);
}

CASE(not_loaded_without_a_fabric, .flags = NO_JOIN | NO_SANITIZER)
{
	use_defaults();
	mock_sys("bus/pci/drivers/efa/module");
	join_two_nodes();
	exchange(!rank, LARGE);
	GE(counted("tcp_sent_bytes"), LARGE);
	EQ(lines_with("/proc/self/maps", "libfabric") + lines_with("/proc/self/maps", "libucp"), 0);
}

static void record(enum kcomm_log_level level, const char *line, void *context)
{
	if (strstr(line, "going without ofi") && strstr(line, context))
		board[rank]++;
}

/* The adapter is a mock, so its provider finds nothing, and no other may stand in for it. */
CASE(tried_first_with_a_fabric, .ranks = { 3 }, .flags = NO_JOIN | NO_SANITIZER)
{
	static char *const fabrics[][2] = { { "class/cxi/cxi0", "among cxi" },
					    { "bus/pci/drivers/efa/0000:00:06.0", "among efa" },
					    { "bus/pci/drivers/hfi1/0000:18:00.0", "among opx" } };

	use_defaults();
	mock_sys(fabrics[rank][0]);
	kcomm_log_set_hook(record, fabrics[rank][1]);
	kcomm_log_set_level(KCOMM_LOG_INFO);
	join_two_nodes();
	OK(all_to_all(8));
	EQ(board[rank], 1);
	EQ(counted("ofi_links"), 0);
}

CASE(the_first_wish_that_is_there, .flags = NO_JOIN)
{
	OK(setenv("KCOMM_TRANSPORTS", "ofi,tcp", 1));
	OK(setenv("KCOMM_OFI_PROVIDER", "cxi, TCP", 1));
	join();
}

CASE(wrong_wishes, .ranks = { 1 }, .flags = NO_JOIN)
{
	struct kcomm_ep *never;

	OK(setenv("KCOMM_TRANSPORTS", "ofi,tcp", 1));
	OK(setenv("KCOMM_OFI_PROVIDER", "tpc", 1));
	FAILS(kcomm_open(NULL, &never), -EINVAL, "KCOMM_OFI_PROVIDER is \"tpc\"");
	OK(setenv("KCOMM_OFI_PROVIDER", "kcomm", 1));
	FAILS(kcomm_open(NULL, &never), -EINVAL, "itself");
}

CASE(never_our_own, .ranks = { 1 }, .flags = NO_JOIN,
     .env = { "FI_PROVIDER=kcomm", "FI_PROVIDER_PATH=.libs" })
{
	struct kcomm_ep *never;

	OK(unsetenv("KCOMM_OFI_PROVIDER"));
	FAILS(kcomm_open(NULL, &never), -ENODEV, "no provider");
	if (!lines_with("/proc/self/maps", "libkcomm-fi"))
		skip("built without the provider");
}

static void run_strictly(int mr_mode)
{
	struct region region;
	uint8_t *buf;

	be_strict(mr_mode);
	join();
	LT(0, strict_regions);
	region = share_region(1, LARGE, READ_WRITE);
	buf = buffer(LARGE);
	for (size_t i = 0; i < COUNT(sizes); i++)
		exchange(!rank, sizes[i]);
	complete(OP(GET, .key = &region.key, .buf = fill(buf, LARGE, 0), .len = LARGE));
	check_poison(buf, LARGE);
	GE(carried("direct_bytes"), MAX_SIZE);

	/* With no descriptor, a sleeper has to wake by itself. */
	meet_serving();
	if (rank == 0) {
		nudge(1);
		OK(kcomm_recv(ep, 1, 0, NULL, 0, NULL));
	} else {
		await_asleep(0);
		OK(kcomm_send(ep, 0, 0, NULL, 0));
	}
	meet_serving();
	EQ(counted("fallbacks"), 0);
	OK(leave());
	EQ(strict_regions, 0);
}

CASE(local_memory_with_our_keys, .flags = NO_JOIN)
{
	run_strictly(FI_MR_LOCAL);
}

CASE(memory_bound_to_the_endpoint, .flags = NO_JOIN)
{
	run_strictly(FI_MR_LOCAL | FI_MR_PROV_KEY | FI_MR_ENDPOINT);
}
