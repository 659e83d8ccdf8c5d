// SPDX-License-Identifier: MIT
/* kcommctl doctor: the ways to other nodes. Nothing is sent beyond this one. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "doctor.h"

#define ADAPTERS "/sys/class/infiniband"

#define INSTALL_PLUGIN(name) "sudo apt install kcomm-plugin-" name "  # or configure with it"

static struct finding not_allowed(const char *transport)
{
	return found(TURNED_OFF, "unset KCOMM_TRANSPORTS", "KCOMM_TRANSPORTS leaves out %s",
		     transport);
}

struct finding check_tcp(void)
{
	static const struct trial trial = { { "KCOMM_TRANSPORTS=tcp" }, .counter = "tcp_links" };
	struct outcome outcome;

	if (!setting_has("KCOMM_TRANSPORTS", "tcp"))
		return not_allowed("tcp");
	outcome = run_trial(&trial);
	if (outcome.works)
		return found(WORKS, NULL, "tried on loopback");
	return found(CLOSED, outcome.error == ENOENT ? INSTALL_PLUGIN("tcp") : NULL, "%s",
		     outcome.cause);
}

struct finding check_interfaces(void)
{
	static const struct trial trial = { { "KCOMM_TRANSPORTS=shm,tcp" }, .cue = "giving out " };
	struct outcome outcome;

	if (!setting_has("KCOMM_TRANSPORTS", "tcp"))
		return not_allowed("tcp");
	outcome = run_trial(&trial);
	if (outcome.works)
		return found(WORKS, NULL, "other nodes are given %s", outcome.heard);
	if (outcome.error == EINVAL)
		return found(CLOSED, "unset KCOMM_INTERFACES", "%s", outcome.cause);
	if (outcome.error == ENETUNREACH)
		return found(
			CLOSED,
			"sudo ip address add ADDRESS/PREFIX dev INTERFACE && sudo ip link set INTERFACE up",
			"%s", outcome.cause);
	return found(CLOSED, NULL, "%s", outcome.cause);
}

/* Lists each port as "mlx5_0:1 ACTIVE". Returns whether any is active. */
static bool list_ports(char text[TRIAL_TEXT_LEN])
{
	char adapter[64], port[8], file[32], state[16];
	bool active = false;
	glob_t files;

	*text = '\0';
	if (glob(ADAPTERS "/*/ports/*/state", 0, NULL, &files))
		return false;
	for (char **path = files.gl_pathv; *path; path++) {
		size_t used = strlen(text);

		if (sscanf(*path, ADAPTERS "/%63[^/]/ports/%7[^/]", adapter, port) != 2 ||
		    sscanf(read_start(*path, file, sizeof(file)), "%*s %15s", state) != 1)
			continue;
		snprintf(text + used, TRIAL_TEXT_LEN - used, "%s%s:%s %s", used ? ", " : "",
			 adapter, port, state);
		active |= !strcmp(state, "ACTIVE");
	}
	globfree(&files);
	return active;
}

static struct finding why_no_rdma(const struct outcome *outcome, const char *ports, bool active)
{
	if (outcome->error == ENOENT)
		return found(CLOSED, INSTALL_PLUGIN("verbs"), "%s", outcome->cause);
	if (!active)
		return found(CLOSED, NULL,
			     "no port is active (%s): see to the cable and the subnet manager",
			     ports);
	if (!exists("/sys/class/misc/rdma_cm"))
		return found(CLOSED, "sudo modprobe rdma_ucm",
			     "the connection manager is not loaded");
	if (!exists("/dev/infiniband/rdma_cm"))
		return found(CLOSED, "docker run --device /dev/infiniband --network host ...",
			     "/dev/infiniband is kept from this container");
	if (outcome->error == ENOMEM)
		return found(CLOSED, RAISE_MEMLOCK, "%s", outcome->cause);
	if (outcome->error == EINVAL)
		return found(CLOSED, "unset KCOMM_VERBS_DEVICES KCOMM_INTERFACES", "%s",
			     outcome->cause);
	if (outcome->error != ENODEV)
		return found(CLOSED, NULL, "%s", outcome->cause);
	if (!exists("/etc/libibverbs.d"))
		return found(CLOSED, "sudo apt install ibverbs-providers",
			     "libibverbs has no driver for %s", ports);
	return found(CLOSED,
		     "sudo ip address add ADDRESS/PREFIX dev INTERFACE  # `rdma link` names it",
		     "%s (%s)", outcome->cause, ports);
}

struct finding check_rdma(void)
{
	static const struct trial trial = { { "KCOMM_TRANSPORTS=verbs" },
					    .counter = "verbs_links",
					    .cue = "verbs uses " };
	char ports[TRIAL_TEXT_LEN];
	bool active = list_ports(ports);
	struct outcome outcome;

	if (!*ports)
		return found(CLOSED, NULL, "this host has no adapter");
	if (!setting_has("KCOMM_TRANSPORTS", "verbs"))
		return not_allowed("verbs");
	outcome = run_trial(&trial);
	if (outcome.works)
		return found(WORKS, NULL, "tried on %s, of %s", outcome.heard, ports);
	return why_no_rdma(&outcome, ports, active);
}

static struct finding try_library(const struct trial *trial, const char *install)
{
	struct outcome outcome = run_trial(trial);

	if (outcome.works)
		return found(WORKS, NULL, "tried with %s", outcome.heard);
	if (strstr(outcome.cause, "is not installed"))
		return found(CLOSED, install, "%s", outcome.cause);
	if (outcome.error == EINVAL)
		return found(CLOSED, "unset KCOMM_OFI_PROVIDER KCOMM_INTERFACES", "%s",
			     outcome.cause);
	return found(CLOSED, strstr(outcome.cause, "RLIMIT_MEMLOCK") ? RAISE_MEMLOCK : NULL, "%s",
		     outcome.cause);
}

struct finding check_ofi(void)
{
	/* With another network to fall back on, ofi takes only a fabric or a named provider. */
	bool alone = !setting_has("KCOMM_TRANSPORTS", "tcp") &&
		     !setting_has("KCOMM_TRANSPORTS", "verbs");
	struct trial trial = { { alone ? "KCOMM_TRANSPORTS=ofi" : "KCOMM_TRANSPORTS=ofi,tcp" },
			       .counter = "ofi_links",
			       .slow_link = true,
			       .cue = "ofi uses " };

	if (!setting_has("KCOMM_TRANSPORTS", "ofi"))
		return not_allowed("ofi");
	return try_library(&trial, INSTALL_PLUGIN("ofi"));
}

struct finding check_ucx(void)
{
	static const struct trial trial = { { "KCOMM_TRANSPORTS=ucx" },
					    .counter = "ucx_links",
					    .slow_link = true,
					    .cue = "ucx uses " };

	if (!setting_has("KCOMM_TRANSPORTS", "ucx"))
		return found(TURNED_OFF, NULL, "it is used only if KCOMM_TRANSPORTS names it");
	return try_library(&trial, INSTALL_PLUGIN("ucx"));
}
