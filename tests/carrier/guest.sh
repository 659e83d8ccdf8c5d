#!/bin/sh
# SPDX-License-Identifier: MIT
# guest.sh [ARGUMENT...]: the job suite on libfabric's verbs provider, as root in the build folder
# under ./dev vm --rdma.

PATH=$PATH:/usr/sbin:/sbin

if [ ! -e /sys/class/infiniband/rxe0 ] || [ ! -e /run/vm/kcomm.ko ]; then
	echo "these tests run only under ./dev vm --root --rdma" >&2
	exit 1
fi
if [ ! -e kcomm-ofi.la ]; then
	echo "skip ofi: built without libfabric"
	exit 0
fi

# libfabric starts by reading the kernel's symbols and by sounding out each adapter, unless it has
# this name. Both are slow under emulation.
mount --bind /dev/null /proc/kallsyms
rdma link delete rxe1
rdma dev set rxe0 name i40iw0
# With the default, its completion queue is longer than Soft-RoCE allows.
export FI_UNIVERSE_SIZE=64

export KCOMM_TRANSPORTS=ofi KCOMM_OFI_PROVIDER='verbs;ofi_rxm' KCOMM_MODULE=require TEST_FULL=0
status=0
tests/carrier/carrier-test --timeout 900 paths/the_ paths/large_ manners/no_ || status=1
tests/job/job-test --timeout 900 --once "$@" || status=1
exit $status
