kcomm(7) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm - messages, one-sided access and collectives for parallel programs

# SYNOPSIS

```
cc program.c $(pkg-config --cflags --libs kcomm) -o program
kcomm-run -n 4 ./program
```

# DESCRIPTION

kcomm moves data between the processes of a parallel program: by shared memory
on a node, and by RDMA, TCP, libfabric or UCX between nodes. An optional kernel
module lets local peers reach each other's ordinary memory without a copy.

A process works through an _endpoint_, which knows the others as numbered
_peers_. In a _job_, peer i is rank i. An endpoint is for one thread at a time
unless it was made thread-safe.

An operation is _posted_, and later _completes_. A post that returns 0 completes
exactly once, and one that fails has queued nothing. What describes the
operation is copied, but its buffer is the library's until it completes.

Operations are sure to advance only during calls on their own endpoint, or with
its progress thread. Handlers run from progress and waits, never inside a post.
They may post, but not wait or progress.

A peer that dies is an error for the operations that need it, never a hang or a
signal. Network traffic is not encrypted.

# CALLS

[[ *kcomm_init*(3)
:< joining and leaving a job
|  *kcomm_open*(3)
:  clients and servers
|  *kcomm_send*(3)
:  tagged messages
|  *kcomm_post*(3)
:  the general form of an operation
|  *kcomm_wait*(3)
:  waiting for requests, and cancelling them
|  *kcomm_progress*(3)
:  progress and event loops
|  *kcomm_cq_create*(3)
:  queues of completions
|  *kcomm_counter_create*(3)
:  counters of completions
|  *kcomm_am_register*(3)
:  active messages
|  *kcomm_alloc*(3)
:  memory that local peers map
|  *kcomm_device_open*(3)
:  buffers on a GPU
|  *kcomm_mr_register*(3)
:  regions and keys
|  *kcomm_put*(3)
:  one-sided access
|  *kcomm_group_create*(3)
:  groups
|  *kcomm_coll_post*(3)
:  collectives
|  *kcomm_last_error*(3)
:  errors and the log
|  *kcomm_stat*(3)
:  an endpoint's counters, and the settings

# ERRORS

Calls return 0, a count or an index on success, and a negative errno on failure.
*kcomm_last_error*(3) then has the cause in words. An operation's own failure is
in its _status.error_. Each page lists its errors, apart from these:

*-EINVAL*
	A bad argument or setting.

*-ECONNRESET*
	The peer died, closed or cannot be reached. _status.peer_ names it.

*-ECANCELED*
	The operation was withdrawn.

*-EDEADLK*
	A wait or progress inside a handler.

*-ECHILD*
	The endpoint was inherited through *fork*(2).

*-ESHUTDOWN*
	A handler posted while its endpoint was being finalized.

*-ENOMEM*, *-EMFILE*, *-EFBIG*
	Memory, descriptors or the limit on file size ran out.

# ENVIRONMENT

No setting is needed. They are read each time that an endpoint is opened, and
*kcommctl config* shows them. Case does not matter, and an empty variable means
the default. A size may end in K, M, G or T, which are powers of 1024. A time
ends in ns, us, ms, s, min or h.

; settings

# FILES

_/dev/kcomm_
	The module's device, for members of the group *kcomm*.

_/sys/class/misc/kcomm_
	What the module holds, and its counters.

# SEE ALSO

*kcomm-run*(1), *kcommctl*(1), *kcomm-bench*(1)

The tutorial, the guarantees and the rest of the manual are in the _docs_ folder
of kcomm's sources.
