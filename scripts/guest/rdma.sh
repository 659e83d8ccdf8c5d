#!/bin/sh
# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# In the guest, as root: two Soft-RoCE adapters, rxe0 at 192.0.2.1 and rxe1 at 192.0.2.2, on the
# two ends of a veth pair. Nothing leaves the guest.
set -e
PATH=/usr/sbin:/usr/bin:/sbin:/bin

modprobe -a crc32_generic veth rdma_rxe rdma_ucm

# Soft-RoCE works in the first network namespace only, so both addresses are local ones. Rules
# that outrank the table of those send each end's packets for the other across the pair.
for end in all default; do
	echo 0 >/proc/sys/net/ipv4/conf/$end/rp_filter
done
ip -batch - <<-END
	link add roce0 mtu 4200 type veth peer name roce1 mtu 4200
	address add 192.0.2.1/24 dev roce0
	address add 192.0.2.2/24 dev roce1
	link set roce0 up
	link set roce1 up
	route add 192.0.2.2 dev roce0 table 100
	route add 192.0.2.1 dev roce1 table 101
	rule add priority 10 iif lo from 192.0.2.1 to 192.0.2.2 table 100
	rule add priority 11 iif lo from 192.0.2.2 to 192.0.2.1 table 101
	rule add priority 20 table local
	rule delete priority 0
END
for end in 0 1; do
	rdma link add rxe$end type rxe netdev roce$end
done
chmod 666 /dev/infiniband/*
