# SPDX-License-Identifier: MIT
# systemd looks in lib whatever libdir is, under both /usr and /usr/local.
udevrulesdir = $(prefix)/lib/udev/rules.d
modulesloaddir = $(prefix)/lib/modules-load.d
sysusersdir = $(prefix)/lib/sysusers.d
dist_udevrules_DATA = udev/rules.d/60-kcomm.rules
dist_modulesload_DATA = udev/modules-load.d/kcomm.conf
dist_sysusers_DATA = udev/sysusers.d/kcomm.conf
