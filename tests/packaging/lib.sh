# SPDX-License-Identifier: MIT
# What the tests of the module's installation share. They run as root in a guest, and their first
# argument is a folder with Debian's packages of dkms, udev and sysusers.
set -eEuo pipefail
trap 'echo "FAIL $(basename "$0" .sh): ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND"' ERR

[[ -e /run/vm/kcomm.ko ]] || {
	echo "this changes the system, so it runs only under ./dev vm" >&2
	exit 1
}

system_packages=$1
top=$(realpath "$(dirname "$0")/../..")
modules=/lib/modules/$(uname -r)
export PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive
# shellcheck source=tests/packaging/ccache.sh
. "$top/tests/packaging/ccache.sh"

member=(setpriv --reuid tester --regid tester --init-groups)
outsider=(setpriv --reuid nobody --regid nogroup --clear-groups)

# Triggers would index every manual page of the host, under emulation.
dpkg() {
	command dpkg --no-triggers "$@" >>/tmp/dpkg.log 2>&1 || {
		cat /tmp/dpkg.log /var/lib/dkms/kcomm/*/build/make.log
		false
	}
}

# copy_to_root <TAR: without replacing /lib and /bin, which are links.
copy_to_root() {
	tar -C / -x --keep-directory-symlink --no-overwrite-dir
}

# A machine that has dkms and a running udevd, and has never seen kcomm.
prepare() {
	cd "$(mktemp -d)"
	chmod 755 .
	rmmod kcomm
	sed -i '/^kcomm:/d' /etc/group
	# Under emulation, depmod would take many minutes over the kernel's own modules.
	mount -t tmpfs tmpfs "$modules/kernel"
	dpkg --install "$system_packages"/dkms_*.deb
	let_dkms_use_ccache
	command -v systemd-sysusers >/dev/null || dpkg --install "$system_packages"/systemd-*.deb
	# Only unpacked: it wants the very libudev of its own release.
	dpkg-deb --fsys-tarfile "$system_packages"/udev_*.deb | copy_to_root
	/lib/systemd/systemd-udevd --daemon
	udevadm control --ping --timeout 120
}

# advises REGEX USER_COMMAND...: kcommctl doctor gives that user this fix for the module.
advises() {
	"${@:2}" kcommctl doctor --json >doctor.json
	jq -e --arg fix "$1" '.checks[] | select(.check == "module") | .fix | test($fix)' doctor.json >/dev/null
}

# load_as_at_boot PREFIX
load_as_at_boot() {
	[[ $(modinfo -n kcomm) == "$modules"/updates/dkms/* ]]
	advises '^sudo modprobe kcomm$' "${member[@]}"
	grep -v '^#' "$1/lib/modules-load.d/kcomm.conf" | xargs modprobe -a
	udevadm settle
	[[ $(stat -c '%a %U %G' /dev/kcomm) == '660 root kcomm' ]]
	echo "ok udev"
}

# stencil USER_COMMAND...
stencil() {
	"$@" kcomm-run -n 2 ./heat 32 32 50 | grep -q '^hottest cell 84\.2354'
}

use_as_member_and_outsider() {
	# shellcheck disable=SC2046 # a list of flags
	/usr/bin/cc "$top/examples/heat.c" $(pkg-config --cflags --libs kcomm) -o heat
	advises 'usermod -aG kcomm' "${member[@]}"
	usermod -aG kcomm tester
	stencil "${member[@]}" env KCOMM_MODULE=require
	echo "ok member"

	stencil "${outsider[@]}" 2>err
	diff /dev/null err
	"${outsider[@]}" env KCOMM_MODULE=require ./heat 2>err && false
	grep -q 'join the group kcomm' err
	echo "ok outsider"
}

# absent PATH...
absent() {
	{ ls -d "$@" 2>/dev/null || true; } | diff /dev/null -
}

module_is_gone() {
	udevadm settle
	absent /dev/kcomm /sys/module/kcomm /var/lib/dkms/kcomm "$modules"/updates/dkms/kcomm*
	[[ $(<"$modules/modules.dep") != *kcomm* ]]
}
