#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# run.sh STAGING TOOLS: in a guest, as root, set the module up as an administrator would, with
# Debian's sysusers, dkms and udevd. STAGING holds `make install`, and TOOLS those packages.
set -euo pipefail

[[ -e /run/vm/kcomm.ko ]] || {
	echo "this changes the system, so it runs only under ./dev vm" >&2
	exit 1
}

staging=$1 tools=$2
modules=/lib/modules/$(uname -r)
PATH=$PATH:/usr/sbin:/sbin

# copy_to_root DIR: without replacing /lib and /bin, which are links.
copy_to_root() {
	tar -C "$1" -c . | tar -C / -x --keep-directory-symlink --no-overwrite-dir
}

make_group() {
	sed -i '/^kcomm:/d' /etc/group
	systemd-sysusers
	getent group kcomm
}

install_with_dkms() {
	local source

	source=$(dirname "$(find "$staging" -name dkms.conf)")
	dkms add "$source"
	dkms install "kcomm/${source##*/kcomm-}" || {
		cat /var/lib/dkms/kcomm/*/build/make.log
		return 1
	}
	[[ $(modinfo -n kcomm) == "$modules"/updates/dkms/* ]]
}

# By the name in the modules-load file, as at boot.
load_under_udev() {
	/lib/systemd/systemd-udevd --daemon
	udevadm control --ping --timeout 120
	grep -hv '^#' "$staging"/usr/local/lib/modules-load.d/*.conf | xargs modprobe -a
	udevadm settle
	udevadm control --exit
	ls -l /dev/kcomm
	[[ $(stat -c '%a %U %G' /dev/kcomm) == '660 root kcomm' ]]
}

rmmod kcomm
# Under emulation, depmod would take many minutes over the kernel's own modules.
mount -t tmpfs tmpfs "$modules/kernel"
copy_to_root "$tools"
copy_to_root "$staging"

make_group
echo "ok sysusers"
install_with_dkms
echo "ok dkms"
load_under_udev
echo "ok udev"
