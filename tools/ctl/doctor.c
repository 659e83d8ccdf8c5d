// SPDX-License-Identifier: MIT
/* kcommctl doctor: its report, and the checks of what a node offers without the module. */
#include "doctor.h"

#include <fcntl.h>
#include <kcomm.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "report.h"
#include "util/parse.h"

struct finding found(enum verdict verdict, const char *fix, const char *format, ...)
{
	struct finding finding = { .verdict = verdict, .fix = fix };
	va_list args;

	va_start(args, format);
	vsnprintf(finding.detail, sizeof(finding.detail), format, args);
	va_end(args);
	return finding;
}

static struct kcomm_setting setting_named(const char *name)
{
	struct kcomm_setting setting;

	for (size_t i = 0; kcomm_setting(i, &setting) != -ENOENT; i++)
		if (!strcmp(setting.name, name))
			return setting;
	errx(EXIT_FAILURE, "the library is of another release: it has no %s", name);
}

bool setting_has(const char *name, const char *word)
{
	return strstr(setting_named(name).value, word);
}

char *read_start(const char *path, char *text, size_t room)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	memset(text, 0, room);
	if (fd >= 0 && read(fd, text, room - 1) < 0)
		*text = '\0';
	if (fd >= 0)
		close(fd);
	return text;
}

bool exists(const char *path)
{
	return !access(path, F_OK);
}

static struct finding check_shared_memory(void)
{
	static const struct trial trial = { { "KCOMM_LARGE=pipelined" },
					    .counter = "pipelined_bytes" };
	struct outcome outcome = run_trial(&trial);

	if (!outcome.works)
		return found(CLOSED, NULL, "%s", outcome.cause);
	if (strncmp(setting_named("KCOMM_TRANSPORTS").value, "shm", strlen("shm")))
		return found(TURNED_OFF, "unset KCOMM_TRANSPORTS",
			     "KCOMM_TRANSPORTS does not begin with shm");
	return found(WORKS, NULL, "any message, with two copies");
}

static struct finding check_mapping(void)
{
	static const struct trial trial = { { "KCOMM_LARGE=mapped" },
					    .counter = "mapped_bytes",
					    .shared_heap = true };
	struct outcome outcome = run_trial(&trial);

	if (!outcome.works)
		return found(CLOSED, NULL, "%s", outcome.cause);
	return found(WORKS, NULL, "one copy, of kcomm_alloc() memory");
}

static struct finding check_ptrace(void)
{
	static const struct trial trial = { { "KCOMM_LARGE=cma", "KCOMM_CMA=on" },
					    .counter = "cma_bytes" };
	struct outcome outcome;
	char scope[2];

	if (setting_has("KCOMM_CMA", "off"))
		return found(TURNED_OFF, "unset KCOMM_CMA", "KCOMM_CMA is off");
	outcome = run_trial(&trial);
	if (outcome.works)
		return found(WORKS, NULL, "one copy, of any memory, by process_vm_readv");
	if (outcome.signal == SIGSYS)
		return found(CLOSED, "export KCOMM_CMA=off",
			     "a seccomp filter kills whoever calls process_vm_readv");

	read_start("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope));
	if (*scope == '3')
		return found(CLOSED, NULL,
			     "kernel.yama.ptrace_scope is 3, which lasts until a reboot");
	if (*scope > '0')
		return found(
			CLOSED,
			"sudo sysctl kernel.yama.ptrace_scope=0  # any process may then read its user's others",
			"kernel.yama.ptrace_scope is %s", scope);
	if (prctl(PR_GET_SECCOMP) > 0)
		return found(CLOSED, "docker run --cap-add SYS_PTRACE ...",
			     "a seccomp filter is in force, and process_vm_readv fails: %s",
			     outcome.cause);
	return found(CLOSED, NULL, "process_vm_readv fails: %s", outcome.cause);
}

/* Asked of the kernel, since a capability outranks the limit. No page is touched. */
static bool may_lock(size_t len)
{
	void *range =
		mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	bool may = range != MAP_FAILED && !mlock2(range, len, MLOCK_ONFAULT);

	if (range != MAP_FAILED)
		munmap(range, len);
	return may;
}

static struct finding check_memlock(void)
{
	char text[KC_FORMAT_LEN];
	struct rlimit limit;
	size_t wanted = 0;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	kc_parse_size(setting_named("KCOMM_PIN_CACHE").value, &wanted);
	if (limit.rlim_cur == RLIM_INFINITY)
		return found(WORKS, NULL, "no limit");
	kc_format_size(limit.rlim_cur, text);
	if (limit.rlim_cur >= wanted)
		return found(WORKS, NULL, "the limit is %s", text);
	if (may_lock(wanted))
		return found(WORKS, NULL, "this user is not bound by the limit");
	return found(LOW, limit.rlim_max >= wanted ? "ulimit -Sl hard" : RAISE_MEMLOCK,
		     "the limit is %s; the module and RDMA copy what they cannot pin", text);
}

static const struct check {
	const char *name;
	struct finding (*run)(void);
} checks[] = {
	{ "shared memory", check_shared_memory },
	{ "mapping", check_mapping },
	{ "ptrace", check_ptrace },
	{ "module", check_module },
	{ "secure boot", check_secure_boot },
	{ "memlock", check_memlock },
	{ "tcp", check_tcp },
	{ "interfaces", check_interfaces },
	{ "rdma", check_rdma },
	{ "ofi", check_ofi },
	{ "ucx", check_ucx },
};

static void add_finding(json_t *rows, const char *name, const struct finding *finding)
{
	static const char *const states[] = {
		[WORKS] = "ok",
		[LOW] = "low",
		[CLOSED] = "no",
		[TURNED_OFF] = "off",
	};
	json_t *row = add_row(rows);

	set_text(row, "check", name);
	set_text(row, "state", states[finding->verdict]);
	set_text(row, "detail", finding->detail);
	set_text(row, "fix", finding->fix);
}

/* Takes the wrong ones out of the environment, so that the trials can go on. */
static bool check_settings(json_t *rows)
{
	struct kcomm_setting setting;
	struct finding finding;
	bool right = true;
	char fix[64];
	int err;

	for (size_t i = 0; (err = kcomm_setting(i, &setting)) != -ENOENT; i++) {
		if (!err)
			continue;
		snprintf(fix, sizeof(fix), "unset %s", setting.name);
		finding = found(CLOSED, fix, "%s", kcomm_last_error());
		add_finding(rows, "settings", &finding);
		unsetenv(setting.name);
		right = false;
	}
	return right;
}

/* Whether the jobs of this environment fail, and are not only slower. */
static bool is_fatal(const struct check *check, const struct finding *finding)
{
	return finding->verdict == CLOSED &&
	       (check->run == check_shared_memory ||
		(check->run == check_module && setting_has("KCOMM_MODULE", "require")));
}

static void print_findings(json_t *rows)
{
	static const struct column findings[] = {
		{ "check", TEXT },
		{ "state", TEXT },
		{ "detail", TEXT },
		{ 0 },
	};
	static const struct column remedies[] = { { "check", TEXT }, { "fix", TEXT }, { 0 } };
	json_t *fixes = must(json_array()), *row;
	size_t index;

	json_array_foreach(rows, index, row)
		if (json_is_string(json_object_get(row, "fix")))
			json_array_append(fixes, row);
	print_table(findings, rows);
	if (json_array_size(fixes))
		putchar('\n');
	print_table(remedies, fixes);
}

static int run(const struct options *options)
{
	json_t *rows = json_array();
	bool usable = check_settings(rows);

	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		struct finding finding = check->run();

		add_finding(rows, check->name, &finding);
		usable &= !is_fatal(check, &finding);
	}
	if (options->json)
		print_json(json_pack("{so}", "checks", rows), false);
	else
		print_findings(rows);
	return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "which paths work on this host, and how to open the others",
	.details =
		"It tries each path between two processes of its own, as this user and with these\n"
		"settings, and changes nothing. A job on one node needs only shared memory. The\n"
		"exit status is 1 if that fails, if a setting is wrong, or if KCOMM_MODULE=require\n"
		"cannot be met.",
	.example = "kcommctl doctor",
	.takes = "",
	.run = run,
};
