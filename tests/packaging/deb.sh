#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# deb.sh SYSTEM_PACKAGES FOLDER: install the packages in that folder, use them, and purge them.

. "$(dirname "$0")/lib.sh"

mapfile -t debs < <(printf '%s\n' "$2"/*.deb | grep -v dbgsym)
names=("${debs[@]##*/}")
names=("${names[@]%%_*}")

prepare
dpkg --install "${debs[@]}"
getent group kcomm >/dev/null
echo "ok install"
load_as_at_boot /usr
use_as_member_and_outsider

stencil "${member[@]}" env KCOMM_TRANSPORTS=tcp
stencil "${member[@]}" env KCOMM_TRANSPORTS=verbs
stencil "${member[@]}" env KCOMM_TRANSPORTS=ucx UCX_TLS=tcp
echo "ok plugins"
"${member[@]}" kcommctl doctor | tee doctor.txt
[[ $(grep -cE '^(module|tcp|interfaces|rdma) +ok |^memlock +low ' doctor.txt) == 5 ]]
echo "ok doctor"

# libfabric sounds each adapter out with requests whose refusals the kernel logs.
rdma link delete rxe0
rdma link delete rxe1
"${member[@]}" fi_info --provider kcomm >providers
grep -q '^provider: kcomm' providers
stencil "${member[@]}" env KCOMM_TRANSPORTS=ofi KCOMM_OFI_PROVIDER=tcp
echo "ok libfabric"
[[ $("${member[@]}" kcomm-run -n 2 python3 -c 'import array, kcomm
count = array.array("i", [1])
with kcomm.init() as ep:
    ep.world.allreduce(count)
print(*count)' | paste -sd,) == 2,2 ]]
echo "ok python"

mapfile -t files < <(dpkg-query --listfiles "${names[@]}" | grep '^/.*kcomm')
((${#files[@]} > 50))
dpkg --purge "${names[@]}"
absent "${files[@]}" /var/lib/dpkg/info/*kcomm*
module_is_gone
[[ $(</etc/group) != *kcomm* ]]
echo "ok purge"
