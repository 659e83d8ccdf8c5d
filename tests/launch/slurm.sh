#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Jobs under a one-node Slurm, which runs from the packages unpacked at $SLURM_ROOT with a
# configuration of its own. It has no authentication, so it never runs outside a namespace.

# shellcheck source=tests/launch/lib.sh
. "$(dirname "$0")/lib.sh"

# One case's end must not cost the next its place.
srun=(srun --overcommit --oversubscribe)

write_configuration() {
	cat <<-END
		ClusterName=kcomm
		SlurmctldHost=$(hostname -s)(127.0.0.1)
		SlurmUser=root
		AuthType=auth/none
		CredType=cred/none
		CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
		MailProg=/bin/true
		MpiDefault=none
		PluginDir=$plugins
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SlurmdParameters=config_overrides
		SlurmctldPidFile=$state/slurmctld.pid
		SlurmdPidFile=$state/slurmd.pid
		SlurmdSpoolDir=$state/spool
		StateSaveLocation=$state
		TmpFS=$state
		NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8
		PartitionName=all Nodes=node Default=YES OverSubscribe=FORCE
	END
}

node_is_idle() {
	kill -0 "${daemons[@]}" || fail "a daemon has ended:"$'\n'"$(tail "$state"/*.log)"
	[[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]
}

start_slurm() {
	# Slurm resolves no address, however numeric, on a machine that has only 127.0.0.1.
	PATH=$PATH:/usr/sbin:/sbin ip address add 127.0.0.2/8 dev lo
	state=$(mktemp -d) plugins=$(echo "$SLURM_ROOT"/usr/lib/*/slurm-wlm)
	export SLURM_CONF=$state/slurm.conf LD_LIBRARY_PATH=$plugins
	PATH=$SLURM_ROOT/usr/bin:$SLURM_ROOT/usr/sbin:$PATH
	trap stop_slurm EXIT
	write_configuration >"$SLURM_CONF"
	slurmctld-wlm -D &>"$state/slurmctld.log" &
	daemons=($!)
	slurmd-wlm -D -N node -d "$SLURM_ROOT/usr/sbin/slurmstepd-wlm" &>"$state/slurmd.log" &
	daemons+=($!)
	eventually node_is_idle
}

stop_slurm() {
	scancel --user=root
	kill "${daemons[@]}"
	wait
	rm -rf "$state"
}

test_pmix_joins_repeatedly() {
	joins_repeatedly "${srun[@]}" --mpi=pmix
}

test_pmix_loses_a_rank() {
	a_death_ends_the_job "${srun[@]}" --mpi=pmix
	a_rank_that_has_left_is_named "${srun[@]}" --mpi=pmix
	a_rank_that_never_joins_is_an_error "${srun[@]}" --kill-on-bad-exit --mpi=pmix
}

test_pmi2_joins_repeatedly() {
	joins_repeatedly "${srun[@]}" --mpi=pmi2
}

test_pmi2_loses_a_rank() {
	a_death_ends_the_job "${srun[@]}" --mpi=pmi2 --kill-on-bad-exit
	a_rank_that_never_joins_is_an_error "${srun[@]}" --kill-on-bad-exit --mpi=pmi2
}

test_no_plugin_says_what_to_add() {
	exits 1 "${srun[@]}" -n 2 joiner join
	same "$(grep -c 'add --mpi=pmi2 or --mpi=pmix' err)" 2
	same "$(cat out)" ""
	exits 0 "${srun[@]}" -n 1 joiner join
	printed "0/1 got 0"
}

test_kcomm_run_in_a_step() {
	exits 0 "${srun[@]}" --mpi=pmix -n 1 kcomm-run -n 3 joiner join
	printed "${ring_of_three[@]}"
}

[[ ${SLURM_ROOT-} ]] || skip "SLURM_ROOT is not set: run ./dev test slurm"
((EUID == 0)) || skip "slurmd needs root"
isolate "$@" || skip "cannot make a network namespace"
start_slurm
run_cases "$@"
