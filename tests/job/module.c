// SPDX-License-Identifier: MIT
/* With the module, without it, and with it on one side only. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "job.h"

static void join_with(const char *use)
{
	OK(setenv("KCOMM_MODULE", use, 1));
	join();
}

static void talk(void)
{
	OK(all_to_all(8));
	OK(all_to_all(LARGE));
	OK(kcomm_barrier(kcomm_world(ep)));
}

CASE(used_when_present, .ranks = { 3 }, .flags = WITH_MODULE)
{
	join_with("auto");
	talk();
	GE(counted(module_is_usable() ? "module_links" : "portable_links"), 2);
	EQ(counted(module_is_usable() ? "portable_links" : "module_links"), 0);
}

CASE(turned_off, .flags = WITH_MODULE)
{
	join_with("off");
	talk();
	EQ(counted("module_links") + counted("module_calls"), 0);
}

CASE(required, .ranks = { 1 }, .flags = WITH_MODULE)
{
	OK(setenv("KCOMM_MODULE", "require", 1));
	if (module_is_usable()) {
		join();
		return;
	}
	LT(kcomm_init(NULL, &(struct kcomm_ep *){ NULL }), 0);
	CHECK(strstr(kcomm_last_error(), "/dev/kcomm"));
}

/* An ordinary file takes the device's place. It answers no call, like a module of another age. */
static void fake_device(mode_t mode)
{
	struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	cover("/dev");
	OK(close(open("/dev/kcomm", O_CREAT | O_RDONLY | O_CLOEXEC, mode)));
	OK(syscall(SYS_capset, &self, none));
}

static void go_without(int error, const char *cause)
{
	OK(setenv("KCOMM_MODULE", "require", 1));
	FAILS(kcomm_open(NULL, &(struct kcomm_ep *){ NULL }), error, cause);
	join_with("auto");
	talk();
	EQ(counted("module_links"), 0);
}

CASE(unreadable, .flags = WITH_MODULE_FULL | NO_SANITIZER)
{
	fake_device(0);
	go_without(-EACCES, "group kcomm");
}

CASE(of_another_version, .flags = WITH_MODULE_FULL | NO_SANITIZER)
{
	fake_device(0600);
	go_without(-EPROTO, "interface version");
}

CASE(open_to_one_rank_only, .ranks = { 3 }, .flags = WITH_MODULE_FULL | NO_SANITIZER)
{
	need_module();
	if (rank == 0) {
		join_with("require");
		talk();
		return;
	}
	fake_device(0);
	go_without(-EACCES, "group kcomm");
}

/* Ranks 1 and 2 sleep on both hosts at once. */
CASE(one_rank_without_it, .ranks = { 3 }, .flags = WITH_MODULE)
{
	need_module();
	join_with(rank ? "require" : "off");
	talk();
	for (int from = 0; from < ranks; from += 2) {
		if (rank == from) {
			await_asleep(1);
			send_word(1, 0, from);
		} else if (rank == 1) {
			nudge(from);
			EQ(recv_word(KCOMM_ANY_PEER, 0), from);
		}
	}
	LT(0, counted("portable_links"));
	EQ(counted("module_links") > 0, rank > 0);
}

/* Rank 1 is busy: it polls, and never sleeps. */
CASE(no_ioctl_for_a_busy_peer, .flags = WITH_MODULE | NO_SANITIZER)
{
	const uint64_t count = 20000;
	struct kcomm_counter *done;
	uint64_t calls;

	join_with_module();
	exchange(!rank, 8);
	meet_serving();
	settle();
	done = new_counter();
	for (uint64_t i = 0; rank == 1 && i < count; i++)
		POST(NULL, RECV, .peer = 0, .buf = &calls, .len = 8, .counter = done);
	meet();
	if (rank == 1) {
		PROGRESS_UNTIL(kcomm_counter_read(done) == count);
		meet();
		return;
	}
	syscalls_watch();
	calls = counted("module_calls");
	for (uint64_t i = 0; i < count; i++)
		POST(NULL, SEND, .peer = 1, .buf = &count, .len = 8, .counter = done);
	PROGRESS_UNTIL(kcomm_counter_read(done) == count);
	EQ(counted("module_calls"), calls);
	EQ(syscalls_made(SYS_ioctl), 0);
	LT(0, counted("module_links"));
	meet();
}

CASE(registration_pins, .ranks = { 1 }, .flags = WITH_MODULE)
{
	size_t before = self_status("VmPin:");
	struct kcomm_mr *mrs[2];

	join_with_module();
	OK(kcomm_mr_register(ep, buffer(MIB), MIB, READ_WRITE, &mrs[0]));
	OK(kcomm_mr_register(ep, buffer(MIB), MIB, READ_WRITE | KCOMM_PIN, &mrs[1]));
	EQ(counted("pins"), 2);
	GE(self_status("VmPin:"), before + 2 * KIB);
	OK(kcomm_mr_deregister(mrs[0]));
	OK(kcomm_mr_deregister(mrs[1]));
	EQ(self_status("VmPin:"), before);
}

CASE(pin_over_the_limit, .ranks = { 1 }, .flags = WITH_MODULE)
{
	uint8_t *buf;
	struct kcomm_mr *mr;

	need_module();
	set_limit(RLIMIT_MEMLOCK, 64 * KIB);
	drop_root();
	if (!module_is_usable())
		skip("the module is open to root only");
	join_with("require");
	buf = buffer(MIB);
	LT(kcomm_mr_register(ep, buf, MIB, READ_WRITE | KCOMM_PIN, &mr), 0);
	CHECK(strstr(kcomm_last_error(), "RLIMIT_MEMLOCK"));
	OK(kcomm_mr_register(ep, buf, MIB, READ_WRITE, &mr));
	EQ(counted("pins"), 0);
	OK(kcomm_mr_register(ep, buf, 16 * KIB, READ_WRITE | KCOMM_PIN, &mr));
	EQ(counted("pins"), 1);
}

CASE(pin_without_it, .ranks = { 1 }, .flags = WITH_MODULE)
{
	struct kcomm_mr *mr;

	join_with("off");
	LT(kcomm_mr_register(ep, buffer(8), 8, READ_WRITE | KCOMM_PIN, &mr), 0);
	CHECK(strstr(kcomm_last_error(), "module"));
}

CASE(pinned_and_unmapped_is_stale, .flags = WITH_MODULE)
{
	uint8_t *memory =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kcomm_op put = { .opcode = KCOMM_OP_PUT, .peer = next, .region = 1 };
	struct kcomm_mr *mr;

	join_with_module();
	put.buf = fill(buffer(MIB), MIB, 0);
	OK(kcomm_mr_register_id(ep, memory, MIB, READ_WRITE | KCOMM_PIN, 1, &mr));
	meet();
	for (put.len = 8; put.len <= MIB; put.len *= 128 * KIB)
		OK(perform(&put));
	meet_serving();
	CHECK(mmap(memory, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == memory);
	poison(memory, MIB);
	meet();
	for (put.len = 8; put.len <= MIB; put.len *= 128 * KIB)
		EQ(perform(&put), -ESTALE);
	meet_serving();
	check_poison(memory, MIB);
	OK(kcomm_mr_deregister(mr));
}
