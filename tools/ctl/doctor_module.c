// SPDX-License-Identifier: MIT
/* kcommctl doctor: the first step that is missing between the module's sources and its device. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "doctor.h"
#include "module.h"

#define GROUP "kcomm"
#define PATH_LEN 128
#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define EFI_ATTRIBUTES_LEN 4
#define UBUNTU_KEY "/var/lib/shim-signed/mok/MOK.der"
#define ENROL(key) "sudo mokutil --import " key "  # then reboot, and confirm it"
#define PASS_DEVICE \
	"docker run --device " KCDEV_PATH " --group-add \"$(stat -c %g " KCDEV_PATH ")\" ..."

static char *kernel_file(const char *name, char path[PATH_LEN])
{
	struct utsname system;

	uname(&system);
	snprintf(path, PATH_LEN, "/lib/modules/%s/%s", system.release, name);
	return path;
}

static bool is_built(void)
{
	char path[PATH_LEN], *line = NULL;
	FILE *list = fopen(kernel_file("modules.dep", path), "re");
	bool listed = false;
	size_t room = 0;

	if (!list)
		return false;
	while (!listed && getline(&line, &room, list) > 0)
		listed = strstr(line, "/kcomm.ko");
	free(line);
	fclose(list);
	return listed;
}

static struct finding why_not_loaded(void)
{
	char path[PATH_LEN];

	if (is_built())
		return found(CLOSED, "sudo modprobe kcomm", "not loaded");
	if (!exists(kernel_file("", path)))
		return found(CLOSED, NULL,
			     "not loaded, and there is no %s: in a container, load it on the host",
			     path);
	if (!exists(kernel_file("build", path)))
		return found(CLOSED, "sudo apt install \"linux-headers-$(uname -r)\"",
			     "not built, and this kernel's headers are missing");
	if (exists("/var/lib/dkms/kcomm/" PACKAGE_VERSION))
		return found(CLOSED, "sudo dkms install kcomm/" PACKAGE_VERSION,
			     "not built for this kernel");
	if (exists(DKMS_SOURCES))
		return found(CLOSED, "sudo dkms install " DKMS_SOURCES, "not built");
	return found(CLOSED, "sudo apt install kcomm-dkms", "not installed");
}

static bool lists_this_user(const struct group *group)
{
	const struct passwd *user = getpwuid(geteuid());

	for (char **member = group->gr_mem; user && *member; member++)
		if (!strcmp(*member, user->pw_name))
			return true;
	return false;
}

static struct finding why_refused(const struct stat *device)
{
	const mode_t needed = S_IRGRP | S_IWGRP;
	const struct group *group = getgrnam(GROUP);

	if (!group)
		return found(CLOSED, "sudo systemd-sysusers", "there is no group " GROUP);
	if (device->st_gid != group->gr_gid || (device->st_mode & needed) != needed)
		return found(CLOSED,
			     "sudo udevadm control --reload && sudo udevadm trigger " KCDEV_PATH,
			     KCDEV_PATH " is not open to the group " GROUP);
	if (group_member(group->gr_gid) || getegid() == group->gr_gid)
		return found(CLOSED, NULL, "a security policy forbids opening " KCDEV_PATH);
	if (lists_this_user(group))
		return found(CLOSED, "newgrp " GROUP,
			     "this login is older than your joining the group " GROUP);
	return found(CLOSED, "sudo usermod -aG " GROUP " \"$(id -un)\"" LOGIN_AGAIN,
		     "you are not in the group " GROUP);
}

struct finding check_module(void)
{
	static const struct trial trial = { { "KCOMM_MODULE=require" }, .counter = "module_links" };
	struct outcome outcome;
	struct stat device;

	if (setting_has("KCOMM_MODULE", "off"))
		return found(TURNED_OFF, "unset KCOMM_MODULE", "KCOMM_MODULE is off");
	outcome = run_trial(&trial);
	if (outcome.works)
		return found(WORKS, NULL, "one copy, of any memory, by loads and stores");
	if (!exists(KCDEV_SYSFS))
		return why_not_loaded();
	if (stat(KCDEV_PATH, &device) || outcome.error == EPERM)
		return found(CLOSED, PASS_DEVICE,
			     "loaded, but " KCDEV_PATH " is kept from this container");
	if (outcome.error == EACCES)
		return why_refused(&device);
	if (outcome.error == EPROTO)
		return found(CLOSED, "sudo rmmod kcomm && sudo modprobe kcomm",
			     "the one that is loaded is of another release");
	return found(CLOSED, NULL, "%s", outcome.cause);
}

struct finding check_secure_boot(void)
{
	char variable[EFI_ATTRIBUTES_LEN + 2], enforced[2];

	read_start(SECURE_BOOT, variable, sizeof(variable));
	read_start("/sys/module/module/parameters/sig_enforce", enforced, sizeof(enforced));
	if (!variable[EFI_ATTRIBUTES_LEN] && *enforced != 'Y')
		return found(WORKS, NULL, "off: the module needs no signature");
	if (exists(KCDEV_SYSFS))
		return found(WORKS, NULL, "the kernel has accepted the module");
	if (!variable[EFI_ATTRIBUTES_LEN])
		return found(CLOSED, NULL,
			     "off, but this kernel loads only modules signed with its own keys");
	return found(CLOSED,
		     exists(UBUNTU_KEY) ? ENROL(UBUNTU_KEY) : ENROL("/var/lib/dkms/mok.pub"),
		     "on: the module loads only once the key of DKMS is enrolled");
}
