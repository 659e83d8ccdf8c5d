kcomm_last_error(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_last_error, kcomm_explain, kcomm_log_set_hook, kcomm_log_set_level,
kcomm_version - errors, the log and the version

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_last_error*() returns this thread's last failure as a sentence. Read it
straight after a call that failed: the next call may overwrite it, even by a
failure that the library recovers from.

*kcomm_explain*() returns _status->error_ and, unless that is 0, makes it this
thread's last failure. A wait does so by itself; this is for the events that a
queue or a handler gets.

*kcomm_log_set_hook*() sends the whole process's log to _hook_, which is called
on whichever thread logs, with one line and no newline. NULL restores the
default, which writes to standard error.

; declare kcomm_log_hook kcomm_log_level

*kcomm_log_set_level*() overrides *KCOMM_LOG*.

*kcomm_version*() returns the library's version, such as "0.1.0".

# SEE ALSO

*kcomm_stat*(3), *kcomm*(7)
