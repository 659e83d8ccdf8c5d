#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# checkout.sh SYSTEM_PACKAGES CHECKOUT STAGING: as docs/install.md says, add the module from a
# checkout that was never configured to the `make install` in STAGING.

. "$(dirname "$0")/lib.sh"

checkout=$2 staging=$3

prepare
tar -C "$staging" -c . | copy_to_root
# ldconfig would read every library of the host, under emulation.
export LD_LIBRARY_PATH=/usr/local/lib
advises 'dkms install' "${member[@]}"
systemd-sysusers
udevadm control --reload
dkms install "$checkout" >log 2>&1 || { cat log /var/lib/dkms/kcomm/*/build/make.log && false; }
echo "ok install"
load_as_at_boot /usr/local
use_as_member_and_outsider

rmmod kcomm
dkms remove "$(dkms status kcomm | cut -d, -f1)" --all >log
module_is_gone
echo "ok remove"
