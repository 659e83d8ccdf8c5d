kcomm-run(1) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm-run - start the ranks of a kcomm job on this node

# SYNOPSIS

*kcomm-run* *-n* _N_ [_OPTION_]... _PROGRAM_ [_ARGUMENT_]...

# DESCRIPTION

Starts _N_ copies of _PROGRAM_, and lets them find each other through PMI-1. For
a job on several nodes, use *srun*(1), *mpirun*(1) or *mpiexec*(1) instead.

Rank 0 gets standard input. The ranks' output is passed on in whole lines.

When a rank fails, the others get the grace time to report it, then SIGTERM, and
after the same time again SIGKILL. The launcher then names the first failure.

SIGINT, SIGQUIT, SIGTERM and SIGHUP go to every process of the job, and SIGKILL
follows after the grace time. SIGUSR1 and SIGUSR2 are passed to the ranks.

# OPTIONS

*-n*, *-np*, *--ranks* _N_
	How many ranks to start: up to 65536. Each is a process, which counts
	against *ulimit -u*, and takes three of the launcher's descriptors, which
	count against *ulimit -Hn*. Past either, the status is 125.

*-k*, *--keep-going*
	Let the other ranks run on when one fails.

*--bind* *auto*|*none*
	*auto*, the default, gives each rank a core, or else a hardware thread,
	if there are enough. Jobs that run side by side, and ranks that start
	threads, need *none*.

*--grace* _TIME_
	The length of each stage of ending a job. The default is 2s.

*-h*, *--help*
	Show a summary.

*-V*, *--version*
	Show the version.

# ENVIRONMENT

Each rank finds its number in *PMI_RANK* and the total in *PMI_SIZE*. A wrapper
around the program must leave the descriptor *PMI_FD* open.

# EXIT STATUS

*0*
	Every rank exited with 0.

*125*
	The launcher failed, or was given a bad option.

*126*, *127*
	The program cannot be run, or was not found.

Any other is the status of the first rank to fail, or 128 plus its signal.

# EXAMPLE

```
kcomm-run -n 4 ./heat 512 512 1000
```

# SEE ALSO

*kcommctl*(1), *kcomm_init*(3), *kcomm*(7)
