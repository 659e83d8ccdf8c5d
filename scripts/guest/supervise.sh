# SPDX-License-Identifier: MIT
# shellcheck shell=dash
# In the guest: set the machine up, run the command, and check what it left behind.
#
# The host reads these files of the shared folder:
#   stdout, stderr   the command's
#   status           its exit status
#   verdict          "clean" once every check has passed, or else what went wrong
set -eu

PATH=/run/vm/bin
share=/run/vm/share
cgroup=/sys/fs/cgroup/command
kmemleak=/sys/kernel/debug/kmemleak
group_id=64000

finish() {
	trap - EXIT
	echo "$*" >$share/verdict
	poweroff -f
}

mount_filesystems() {
	mount -t sysfs sysfs /sys
	mount -t debugfs debugfs /sys/kernel/debug
	mount -t tracefs tracefs /sys/kernel/tracing
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control

	# The host's /dev/shm stays in view, since the current folder may be there.
	mkdir /run/vm/shm
	mount --bind /dev/shm /run/vm/shm
	mount -t devtmpfs devtmpfs /dev
	mkdir /dev/shm /dev/pts
	case $folder/$checkout in
	*/dev/shm/*) mount --move /run/vm/shm /dev/shm ;;
	*) mount -t tmpfs tmpfs /dev/shm ;;
	esac
	mount -t devpts devpts /dev/pts
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr

	mkdir -p "/lib/modules/$release"
	mount --bind "$kernel/modules" "/lib/modules/$release"
}

# open_up FOLDER: let any user reach it. Like all writes, this changes only the overlay.
open_up() {
	while [ -n "$1" ] && [ "$1" != / ]; do
		[ ! -d "$1" ] || chmod o+rx "$1"
		set -- "${1%/*}"
	done
}

add_user() {
	sed -i "/^tester:/d; /^kcomm:/d; /^[^:]*:[^:]*:$user_id:/d" /etc/passwd /etc/group
	echo "tester:x:$user_id:$user_id::/run/vm/home:/bin/sh" >>/etc/passwd
	printf 'tester:x:%s:\nkcomm:x:%s:tester\n' "$user_id" $group_id >>/etc/group
	for path in "$folder" "$checkout" "$kernel" "$host_home"; do
		open_up "$path"
	done
	mkdir /run/vm/home
	chown "$user_id" /run/vm/home "$folder"
}

load_module() {
	cp $share/kcomm.ko /run/vm
	insmod /run/vm/kcomm.ko || finish "kcomm.ko does not load"
	chgrp $group_id /dev/kcomm
	chmod 660 /dev/kcomm
}

# An injected failure is no news, and its stack trace would read as a warning.
silence_fault_injection() {
	for verbose in /sys/kernel/debug/fail*/verbose; do
		[ ! -e "$verbose" ] || echo 0 >"$verbose"
	done
}

pinned_pages() {
	echo 1 >/proc/sys/vm/stat_refresh
	awk '/^nr_foll_pin_acquired/ { n += $2 } /^nr_foll_pin_released/ { n -= $2 }
		END { print n }' /proc/vmstat
}

# shellcheck disable=SC3045 # busybox has these limits
exec_command() {
	echo 0 >$cgroup/cgroup.procs
	ulimit -l 8192
	ulimit -n 524288
	ulimit -Sn 1024
	cd "$folder"
	export HOME=/run/vm/home TEST_MODULE=/run/vm/kcomm.ko
	export_environment
	if [ "$as_root" = true ]; then
		exec "$setpriv" -- "$@"
	fi
	exec "$setpriv" --reuid "$user_id" --regid "$user_id" --groups $group_id -- "$@"
}

# The streams go through pipes, which a program may reopen as /dev/stdout or share with others.
run_command() {
	local input status=0

	mkdir $cgroup
	mkfifo -m 666 /run/vm/stdin /run/vm/stdout /run/vm/stderr
	cat /dev/vport*p1 >/run/vm/stdin 2>/dev/null &
	input=$!
	cat /run/vm/stdout >>$share/stdout &
	cat /run/vm/stderr >>$share/stderr &
	(exec_command "$@") </run/vm/stdin >/run/vm/stdout 2>/run/vm/stderr &
	wait $! 2>/dev/null || status=$?
	echo $status >$share/status

	echo 1 >$cgroup/cgroup.kill
	eventually grep -qx 'populated 0' $cgroup/cgroup.events || finish "a task cannot be killed"
	kill $input 2>/dev/null || true
	wait 2>/dev/null
}

# eventually COMMAND...: the kernel releases files and pages a little after their process ends.
eventually() {
	local tries=300

	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || return 1
		sleep 0.1
	done
}

unloaded() {
	[ ! -e /sys/module/kcomm ] || rmmod kcomm 2>/dev/null
}

pins_balance() {
	[ "$(pinned_pages)" = "$pinned_before" ]
}

# kmemleak reports an object once it is five seconds old and two scans have found it unchanged.
check_leaks() {
	sleep 5
	echo scan >$kmemleak
	echo scan >$kmemleak
	if grep -q . $kmemleak; then
		# Back at its old address, the module gives the traces their names.
		insmod /run/vm/kcomm.ko
		cat $kmemleak >&2
		finish "kmemleak found a leak"
	fi
	grep -q 'debug_locks: *1' /proc/lockdep_stats || finish "lockdep has turned itself off"
}

trap 'finish "a step of its set-up or checks failed"' EXIT

# Sets the command as "$@", these variables, and export_environment.
folder='' checkout='' host_home='' kernel='' release='' user_id='' as_root='' setpriv='' debug=''
rdma=''
# shellcheck source=/dev/null
. $share/job

mount_filesystems
add_user
hostname guest
ip link set lo up
[ "$rdma" = false ] || /bin/sh "$checkout/scripts/guest/rdma.sh"
silence_fault_injection
pinned_before=$(pinned_pages)

echo '<4>guest: ready' >/dev/kmsg
load_module
run_command "$@"

eventually unloaded || finish "kcomm.ko does not unload"
eventually pins_balance || finish "$(($(pinned_pages) - pinned_before)) pages are still pinned"
[ "$debug" = false ] || check_leaks
finish clean
