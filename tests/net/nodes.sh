#!/bin/bash
# SPDX-License-Identifier: MIT
# The job suite with no settings, and its even and odd ranks on two nodes.
. "$(dirname "$0")/lib.sh"

mount -t tmpfs none /run
ip netns add 0
ip netns add 1
ip link add name wire netns 0 type veth peer name wire netns 1
for node in 0 1; do
	ip -n $node address add 10.0.1.$((node + 1))/24 dev wire
	ip -n $node link set wire up
	ip -n $node link set lo up
done
TEST_NODES=/run/netns job_suite nodes "$@"
