kcommctl(1) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcommctl - show what kcomm programs are doing

# SYNOPSIS

*kcommctl* [_COMMAND_] [_OPTION_]...

# DESCRIPTION

Looks at running programs, which need no preparation and take no part. It works
with or without the kernel module, and shows only your own processes. It never
shows a payload, an address or a key.

*kcommctl* _COMMAND_ *--help* explains a command's columns, and lists the
options that it takes.

# COMMANDS

*contexts*
	Each endpoint: its process, its job and what it holds. The default.

*peers*
	The path to each peer in contact, and why not a faster one.

*queues*
	The shared queues between processes.

*regions*
	Registered and pinned memory.

*stats*
	Each endpoint's counters, with their meanings.

*top*
	Live rates, queue depths, paths and pinned memory for each endpoint.

*why*
	For a job that seems stuck: what each sleeping endpoint waits for, its
	unmatched messages, and any cycle of waits. It has nothing on a rank
	that computes or polls.

*doctor*
	Which paths work on this host, why the others do not, and the command
	that fixes each. It tries them, and changes nothing. Its exit status is
	1 if jobs would fail.

*limits*
	Your use of the module's limits.

*monitor*
	The module's events, as they happen. A user may run 16 of these at once.

*config*
	The settings, and their values in this environment.

# OPTIONS

*-p*, *--pid* _PID_
	Only this process.

*-j*, *--job* _JOB_
	Only this job, as the JOB column has it.

*-a*, *--all-users*
	Every user's processes. Only root may.

*-z*, *--zeros*
	For *stats*: also the counters that are 0.

*-i*, *--interval* _TIME_
	For *top*: the time between samples. The default is 1s.

*-c*, *--count* _N_
	For *top* and *monitor*: stop after this many.

*-J*, *--json*
	Print one JSON object, or for *top* and *monitor* one a line.

*-h*, *--help*
	Show a summary.

# EXIT STATUS

0 on success, even with nothing to show; 1 after a failure; and 2 for a bad
command line.

# EXAMPLES

```
kcommctl why
kcommctl peers --pid 4242
kcommctl stats --json | jq '[.stats[].counters.sleeps] | add'
```

# SEE ALSO

*kcomm-run*(1), *kcomm_stat*(3), *kcomm*(7)
