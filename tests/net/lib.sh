# SPDX-License-Identifier: MIT
# Sourced first by each network test: starts it again in namespaces where it reaches nothing real.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [[ ${TEST_ISOLATED-} != 1 ]]; then
	isolate=(unshare --net --mount)
	((EUID == 0)) || isolate+=(--map-root-user)
	if ! "${isolate[@]}" sh -ec 'ip link add name a type veth peer name b
			nft add table netdev probe; mount -t tmpfs none /run'; then
		echo "it needs ip, nft, and the right to make network namespaces"
		exit 77
	fi
	TEST_ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
ip link set lo up

need_plugin() {
	[[ -e kcomm-$1.la ]] && return
	echo "built without the $1 plug-in"
	exit 77
}

# job_test LABEL ARGUMENT...: run cases of the job suite, with LABEL before their names.
job_test() {
	"${job_program:-tests/job/job-test}" "${@:2}" | sed -uE "s#^(ok|FAIL|skip) #&$1/#"
}

# full_sizes LABEL: with TEST_FULL=1, the cases whose point is more than 2 GiB, or 256 MiB unlocked.
full_sizes() {
	[[ ${TEST_FULL-} != 1 ]] || job_test "$1-full" large/huge{+alloc,_in_pieces+alloc,_coll} \
		container/{no,little,usual}_locked
}

# job_suite LABEL [ARGUMENT...]: those cases; by default a subset, or with TEST_FULL=1 all of them.
# The counts stay small: the large ones are there for the races of shared memory.
job_suite() {
	(($# > 1)) || [[ ${TEST_FULL-} == 1 ]] || set -- "$1" --subset vm
	TEST_FULL=0 job_test "$@"
}
