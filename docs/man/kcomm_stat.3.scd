kcomm_stat(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_stat, kcomm_stat_name, kcomm_setting - read counters and settings

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_stat*() reads one of the endpoint's counters, which are always on.
*kcomm_stat_name*() lists their names by _index_, from 0, and returns NULL past
the last. *kcommctl stats --zeros* shows what they mean.

*kcomm_setting*() describes the settings by _index_, from 0. It needs no
endpoint.

; declare kcomm_setting

_name_ is the environment variable, _fallback_ its default, and _value_ what the
environment gives it now, spelt the standard way.

# ERRORS

*-ENOENT*
	There is no such counter, or _index_ is past the last setting.

*-EINVAL*
	The variable is set wrongly. All but _value_ is filled in.

# SEE ALSO

*kcommctl*(1), *kcomm*(7)
