# SPDX-License-Identifier: MIT
# Keeps launchers, which listen on every interface, to loopback.

# isolate ARGUMENT...: start this script again in a network namespace. Fails if none can be made.
isolate() {
	local unshare=(unshare --net)

	if [[ ${TEST_ISOLATED-} ]]; then
		PATH=$PATH:/usr/sbin:/sbin ip link set lo up
		return
	fi
	((EUID == 0)) || unshare+=(--map-root-user)
	"${unshare[@]}" true 2>/dev/null && TEST_ISOLATED=1 exec "${unshare[@]}" "$0" "$@"
}

# With or without a namespace, they connect only to this machine.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader UCX_TLS=self,sm
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# shellcheck disable=SC2034 # for the scripts that source this one
mpirun=(mpirun.openmpi --oversubscribe --mca odls_base_sigkill_timeout 0)
# shellcheck disable=SC2034
hydra=(mpiexec.hydra -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1)
