# SPDX-License-Identifier: MIT
# ./dev vm: run a command in a QEMU guest that sees the host's files and has kcomm.ko loaded.
# The guest's side is in scripts/guest.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/module.sh"

# As for timeout(1), so that neither is mistaken for an ordinary status of the command's.
readonly timed_out=124 guest_failed=125

kernel=$default_kernel
root=false
rdma=false
seconds=900

parse_arguments() {
	while [[ ${1-} == -* ]]; do
		case $1 in
		--kernel=* | --timeout=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
		--kernel) kernel=${2-} && shift ;;
		--timeout) seconds=${2-} && shift ;;
		--root) root=true ;;
		--rdma) rdma=true ;;
		--) shift && break ;;
		*) usage_error "vm: unknown option '$1'" ;;
		esac
		shift $(($# > 0))
	done
	[[ $seconds =~ ^[1-9][0-9]*$ ]] || usage_error "vm: --timeout takes seconds, not '$seconds'"
	[[ $rdma == false || $kernel != debug ]] || usage_error "vm: the debug kernel has no RDMA"
	(($#)) || usage_error "vm: no command to run"
	command=("$@")
}

# The drivers that reach the host, numbered in the order of loading.
copy_boot_drivers() {
	local file n=10

	modprobe -C /dev/null -d "$kernel_dir/root" -S "$release" --show-depends \
		-a virtio_pci virtio_console 9pnet_virtio 9p overlay |
		awk '$1 == "insmod" && !seen[$0]++ { sub(/^insmod /, ""); sub(/ +$/, ""); print }' |
		while read -r file; do
			xz -dcf "$file" >"$1/$n.ko"
			((++n))
		done
}

make_initramfs() {
	local dir=$run/initramfs

	mkdir -p "$dir"/{bin,drivers}
	cp "$(command -v busybox)" "$dir/bin"
	install "$top"/scripts/guest/{init,supervise.sh} "$dir"
	copy_boot_drivers "$dir/drivers"
	(cd "$dir" && find . | cpio --quiet -o -H newc -R 0:0) >"$run/initramfs.cpio"
}

# quote WORD...: for the guest's POSIX shell.
quote() {
	local word

	for word; do
		printf " '%s'" "${word//\'/\'\\\'\'}"
	done
	echo
}

# A user keeps their own number, and so their files; root's commands get an unused one.
write_job() {
	local name debug=false

	[[ $kernel == debug ]] && debug=true
	printf readonly
	quote "folder=$(pwd -P)" "checkout=$top" "host_home=$HOME" "kernel=$kernel_dir" \
		"release=$release" "user_id=$((EUID ? EUID : 64001))" "as_root=$root" \
		"setpriv=$(command -v setpriv)" "debug=$debug" "rdma=$rdma"
	echo 'export_environment() {'
	for name in $(compgen -e | grep -E '^(KCOMM_.*|TEST_.*|[A-Z]+SAN_OPTIONS|PATH)$'); do
		printf export && quote "$name=${!name}"
	done
	echo '}'
	printf 'set --' && quote "${command[@]}"
}

start_guest() {
	local accel=(-accel 'tcg,thread=multi' -cpu max) export=security_model=none,multidevs=remap
	# Only warnings and worse reach the console. Emulated processors need no mitigations, and a
	# busy host makes their clocks look broken. At fixed addresses, QEMU reuses its translations
	# of a program's code, and jobs start twice as fast.
	local boot=(console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off tsc=reliable
		acpi=noirq no_timer_check cryptomgr.notests printk.devkmsg=on norandmaps)

	[[ ${VM_KVM-} == 1 ]] && accel=(-accel kvm -cpu host)
	[[ $kernel == debug ]] || boot+=(slub_debug=FZPU page_poison=1)
	# QEMU would put a terminal in raw mode.
	[[ -t 0 ]] && exec </dev/null
	(
		cd "$run"
		exec timeout --foreground -k 5 "$seconds" qemu-system-x86_64 "${accel[@]}" \
			-smp "${VM_CPUS:-2}" -m "${VM_MEMORY:-2G}" \
			-nodefaults -no-user-config -display none -no-reboot -serial file:console \
			-chardev stdio,id=stdin -device virtio-serial -device virtserialport,chardev=stdin \
			-kernel "$kernel_dir/image" -initrd initramfs.cpio -append "${boot[*]}" \
			-virtfs "local,path=/,mount_tag=host,readonly=on,$export" \
			-virtfs "local,path=${run//,/,,}/share,mount_tag=share,$export"
	) <&0 &>"$run/qemu.log" &
	guest=$!
}

# What the guest printed once it was set up, less the lines known to be harmless.
console_complaints() {
	tr -d '\r' <"$run/console" | sed '1,/guest: ready/d; /reboot: Power down/d' |
		grep -vEf "$top/scripts/guest/harmless.txt"
}

# give_up STATUS REASON
give_up() {
	cat "$run/qemu.log" >&2
	if grep -qs 'guest: ready' "$run/console"; then
		console_complaints >&2 || true
	elif [[ -e $run/console ]]; then
		cat "$run/console" >&2
	fi
	say "vm: Linux $release: $2"
	exit "$1"
}

# judge QEMU_STATUS: exit as the command did, if the guest is known to have ended well.
judge() {
	local verdict

	(($1 != timed_out)) || give_up $timed_out "no result after $seconds s"
	[[ $1 == 0 && -s $run/share/verdict ]] || give_up $guest_failed "the guest died"
	verdict=$(<"$run/share/verdict")
	[[ $verdict == clean ]] || give_up $guest_failed "$verdict"
	grep -q 'guest: ready' "$run/console" || give_up $guest_failed "the kernel's log is missing"
	! console_complaints >/dev/null || give_up $guest_failed "the kernel's log is not clean"
	exit "$(<"$run/share/status")"
}

# shellcheck disable=SC2317 # reached by the trap
clean_up() {
	[[ -z ${guest-} ]] || kill "$guest" 2>/dev/null || true
	wait
	rm -rf "$run"
}

parse_arguments "$@"
need vm
module=$(build_module "$kernel")
kernel_dir=$(kernel_dir "$kernel")
release=$(<"$kernel_dir/release")

run=$(realpath "$(mktemp -d -t kcomm-vm.XXXXXX)")
trap clean_up EXIT
mkdir "$run/share"
touch "$run"/share/{stdout,stderr}
cp "$module" "$run/share"
write_job >"$run/share/job"
make_initramfs

start_guest
tail -c +1 -f -s 0.1 --pid "$guest" "$run/share/stdout" &
tail -c +1 -f -s 0.1 --pid "$guest" "$run/share/stderr" >&2 &
status=0
wait "$guest" || status=$?
guest=
wait
judge $status
