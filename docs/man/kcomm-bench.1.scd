kcomm-bench(1) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm-bench - time kcomm on this machine

# SYNOPSIS

*kcomm-run* *-n* 2 *kcomm-bench* [_OPTION_]... [_WORKLOAD_]...

# DESCRIPTION

Times workloads between ranks, and checks every byte that they move. With no
_WORKLOAD_ it runs those that *--list* marks with a star, and *all* runs every
one that the job allows. Collectives take any number of ranks.

Each row is the median of its samples. PATHS says how the bytes went. CORES says
whether the two cores were *near* or *far*, by the time that a cache line took
to cross between them. Compare only rows of the same placement.

# OPTIONS

*-s*, *--sizes* _LIST_
	Sizes such as 8,4k,1M. A range such as 8-16M doubles at each step.
	There may be 64 sizes, each of up to 1G.

*-n*, *--samples* _N_
	Samples for each row: up to 1000. The default is 7.

*-t*, *--time* _TIME_
	The length of a sample. The default is 20ms.

*-q*, *--quick*
	Three samples of 4ms.

*-i*, *--iterations* _N_
	One sample of exactly _N_ rounds, with no warm-up: for profilers.

*-m*, *--mode* _MODE_
	*plain* or *thread-safe*. Or, with no launcher, two threads as the
	sides: *clones*, with an endpoint each, or *shared*, with one for both.

*--far* _TIME_
	The crossing time from which cores count as far. The default is 150ns.

*--startup*
	Only join the job, pass a barrier and leave.

*-j*, *--json*
	Print JSON, with every sample and counter.

*-l*, *--list*
	List the workloads and their usual sizes.

*-h*, *--help*
	Show a summary.

# EXIT STATUS

0 on success, 1 after a failure or wrong data, and 2 for a bad command line.

# EXAMPLES

```
kcomm-run -n 2 kcomm-bench pingpong rate --sizes 8,4k,1M
kcomm-run -n 8 kcomm-bench barrier allreduce --json
```

# SEE ALSO

*kcomm-run*(1), *kcomm*(7)
