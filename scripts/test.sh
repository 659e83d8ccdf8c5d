# SPDX-License-Identifier: MIT
# ./dev test: run the tests, stage by stage, and count the results.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/build.sh"
. "$top/scripts/lib/module.sh"
. "$top/scripts/lib/results.sh"
. "$top/tests/packaging/ccache.sh"

quick_stages=(native asan tsan "${stock_kernels[@]}")
full_stages=("${quick_stages[@]}" verbs ofi ofi-verbs ucx inject aarch64 old-cpus debug
	distcheck install deb "${stock_kernels[@]/#/deb-}" dkms slurm mpich chaos)

# The tests run one at a time: several count system calls while two ranks have a core each.
make_check() {
	local dir=$top/build/$1

	build "$1" test-programs
	find "$dir" -name '*.trs' -delete
	attempt timeout --foreground "$seconds" make -s -C "$dir" check &>"$dir/check.log"
	automake_results "$dir"
	((status == 0)) || tail -n 20 "$dir/check.log"
	return "$status"
}

# The sanitizers slow cases several times over, so those get longer to end, and the small counts.
address_tests() {
	local failed=0 limit=(timeout --foreground "$seconds")

	build asan tests/inject/inject tests/job/job-test tests/unit/unit
	cd "$top/build/asan"
	"${limit[@]}" "$top/tests/inject/run.sh" || failed=1
	if [[ ${TEST_FULL-} == 1 ]]; then
		TEST_FULL=0 make_check asan
	else
		"${limit[@]}" tests/unit/unit || failed=1
		"${limit[@]}" tests/job/job-test --once --timeout 300 || failed=1
	fi
	return "$failed"
}

thread_tests() {
	build tsan tests/job/job-test
	cd "$top/build/tsan"
	timeout --foreground "$seconds" tests/job/job-test --subset threads
	[[ ${TEST_FULL-} == 1 ]] || return 0
	build tsan libkcomm-fi.la kcomm-tcp.la tests/provider/api
	timeout --foreground "$seconds" "$top/tests/provider/api.sh"
}

# in_guest KERNEL COMMAND...
in_guest() {
	cd "$top/build/default"
	"$top/dev" vm --kernel "$1" --root --timeout "$seconds" "${@:2}"
}

# The debug kernel is several times slower, so it always gets the small counts and the subset.
guest_tests() {
	local subset=(--subset vm)

	[[ $1 == debug ]] && unset TEST_FULL
	[[ ${TEST_FULL-} == 1 ]] && subset=(--once)
	build default test-programs
	[[ $1 != "$default_kernel" ]] || export TEST_VERBS=1
	in_guest "$1" "$top/scripts/guest/suite.sh" "${subset[@]}"
}

verbs_tests() {
	build default test-programs
	in_guest "$default_kernel" "$top/tests/verbs/run.sh" all
}

carrier_tests() {
	build default all test-programs
	cd "$top/build/default"
	timeout --foreground "$seconds" "$top/tests/carrier/$1.sh" all
	build asan "kcomm-$1.la" tests/inject/inject
	cd "$top/build/asan"
	TEST_FULL=0 timeout --foreground "$seconds" "$top/tests/inject/run.sh" "$1"
}

injection_tests() {
	local failed=0 run=(env TEST_FULL=0 timeout --foreground "$seconds" "$top/tests/inject/run.sh")

	build asan libkcomm-fi.la kcomm-{tcp,opencl,cuda,pmix}.la \
		tests/inject/inject-{provider,opencl,cuda,pmix}
	cd "$top/build/asan"
	"${run[@]}" provider || failed=1
	"${run[@]}" cuda || failed=1
	"${run[@]}" opencl shm || failed=1
	"${run[@]}" pmix shm || failed=1
	build default kcomm-verbs.la tests/inject/inject-verbs
	TEST_FULL=0 in_guest "$default_kernel" --rdma tests/inject/inject-verbs verbs || failed=1
	return "$failed"
}

ofi_verbs_tests() {
	build default all test-programs
	in_guest "$default_kernel" --rdma "$top/tests/carrier/guest.sh"
}

distcheck() {
	(unset TEST_FULL && quietly build default distcheck)
	echo "ok tarball"
}

install_tests() {
	local tarball

	tarball=$(make_tarball)
	JOBS=$job_count timeout --foreground "$seconds" "$top/tests/install/routes.sh" "$tarball"
}

# For the guest to install.
download_system_tools() {
	refresh_package_lists
	apt-get -qq "${apt_options[@]}" download dkms systemd-standalone-sysusers udev
}

# packaging_tests KERNEL SCRIPT ARGUMENT...
packaging_tests() {
	need kmod packaging
	cached system-packages download_system_tools
	quietly fill_ccache "$(kernel_dir "$1")"
	in_guest "$1" --rdma "$top/tests/packaging/$2" "$cache/system-packages" "${@:3}"
}

deb_tests() {
	"$top/dev" deb
	echo "ok lintian"
}

installed_deb_tests() {
	quietly "$top/dev" deb
	packaging_tests "$1" deb.sh "$top/build/deb"
}

dkms_tests() {
	local dir=$top/build/staging

	rm -rf "$dir"
	build default install DESTDIR="$dir/root" >/dev/null
	git clone --quiet --depth 1 "file://$top" "$dir/checkout"
	packaging_tests "$default_kernel" checkout.sh "$dir/checkout" "$dir/root"
}

# Only what the library and the unit tests link, and the one header that differs by machine.
unpack_aarch64_libraries() {
	local apt_options=("${apt_options[@]}" -o "Dir::State::Lists=$PWD" -o "Dir::Cache=$PWD"
		-o Dir::State::Status=/dev/null -o APT::Architecture=arm64 -o APT::Architectures=arm64)

	refresh_package_lists
	unpack_packages root libcunit1{,-dev} libnettle8 nettle-dev libnl-{,route-}3-{200,dev} \
		systemtap-sdt-dev
	mv root/lib/aarch64-linux-gnu/* root/usr/lib/aarch64-linux-gnu
	ln -sf libnl-3.so.200 root/usr/lib/aarch64-linux-gnu/libnl-3.so
}

aarch64_tests() {
	local usr=$cache/aarch64/root/usr machine=aarch64-linux-gnu

	need aarch64
	cached aarch64 unpack_aarch64_libraries
	configure aarch64 --host=$machine --without-pmix --without-verbs --without-libfabric \
		--without-ofi --without-ucx \
		--without-opencl PKG_CONFIG=pkg-config "CPPFLAGS=-I$usr/include/$machine" \
		"LDFLAGS=-L$usr/lib/$machine -Wl,-rpath,$usr/lib/$machine"
	build aarch64 libkcomm.la tests/unit/unit
	cd "$top/build/aarch64"
	TEST_FULL='' timeout --foreground "$seconds" qemu-aarch64 -L /usr/$machine tests/unit/unit
}

on_old_cpu() {
	timeout --foreground "$seconds" qemu-x86_64 tests/unit/unit 'reduce.*'
	TEST_EMULATOR=qemu-x86_64 tests/job/job-test --once --timeout 600 tagged/every_size buffers/ \
		rma/tiles collectives/allreduce coll_order/world
}

# The same binaries, where an instruction that the processor lacks is fatal.
old_cpu_tests() {
	local cpu

	need old-cpus
	build default tests/unit/unit tests/job/job-test
	cd "$top/build/default"
	for cpu in qemu64 Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid; do
		QEMU_CPU=$cpu TEST_FULL=0 on_old_cpu | sed -uE "s#$result_line#\\1 ${cpu%%-*}/#"
	done
}

# Only unpacked, since installing them would start their services.
unpack_slurm() {
	refresh_package_lists
	unpack_packages root slurm-client slurm-wlm-basic-plugins slurmctld slurmd
}

slurm_tests() {
	need slurm
	cached slurm unpack_slurm
	build default all tests/launch/joiner
	cd "$top/build/default"
	as_root env SLURM_ROOT="$cache/slurm/root" timeout --foreground "$seconds" \
		"$top/tests/launch/slurm.sh"
}

# Debian's MPICH is built without its libfabric module.
mpich_tests() {
	if [[ ! ${MPICH_PREFIX-} ]] && command -v micromamba >/dev/null; then
		cached mpich micromamba create -qy -p "$cache/mpich/root" --override-channels -c conda-forge mpich
		export MPICH_PREFIX=$cache/mpich/root
	elif [[ ! ${MPICH_PREFIX-} ]]; then
		echo "skip provider: it needs MPICH_PREFIX, or micromamba to install conda-forge's MPICH"
		return
	fi
	build default
	cd "$top/build/default"
	timeout --foreground "$seconds" "$top/tests/provider/mpich.sh"
}

chaos_tests() {
	build default tests/chaos/chaos-test
	cd "$top/build/default"
	"$top/tests/chaos/run.sh" --seed "$SRANDOM" --seconds 1800
}

run_stage() {
	case $1 in
	native) make_check default ;;
	asan) address_tests ;;
	tsan) thread_tests ;;
	verbs) verbs_tests ;;
	ofi | ucx) carrier_tests "$1" ;;
	ofi-verbs) ofi_verbs_tests ;;
	inject) injection_tests ;;
	aarch64) aarch64_tests ;;
	old-cpus) old_cpu_tests ;;
	distcheck) distcheck ;;
	install) install_tests ;;
	deb) deb_tests ;;
	deb-*) installed_deb_tests "${1#deb-}" ;;
	dkms) dkms_tests ;;
	slurm) slurm_tests ;;
	mpich) mpich_tests ;;
	chaos) chaos_tests ;;
	*) guest_tests "$1" ;;
	esac
}

# The programs' own totals are dropped, so that only one such line is ever printed.
run_and_log_stage() {
	run_stage "$1" 2>&1 </dev/null | sed -uE '/^[0-9]+ passed, /d' | tee "$logs/$1.log"
}

stages=()
for argument; do
	if [[ $argument == --full ]]; then
		export TEST_FULL=1
	elif [[ " ${full_stages[*]} " == *" $argument "* ]]; then
		stages+=("$argument")
	else
		usage_error "test: unknown stage '$argument': choose from ${full_stages[*]}"
	fi
done

# A hang detector for each stage.
if [[ ${TEST_FULL-} == 1 ]]; then
	seconds=7200
	((${#stages[@]})) || stages=("${full_stages[@]}")
else
	seconds=900
	((${#stages[@]})) || stages=("${quick_stages[@]}")
fi

export TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS-}"
export UBSAN_OPTIONS="print_stacktrace=1 ${UBSAN_OPTIONS-}"
need test build
rm -rf "$logs"
mkdir -p "$logs"
for stage in "${stages[@]}"; do
	say "test: $stage"
	started=$SECONDS
	attempt run_and_log_stage "$stage"
	record "$stage" "$status"
	say "test: $stage took $((SECONDS - started)) s"
done
summarize
