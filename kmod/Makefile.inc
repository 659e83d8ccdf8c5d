# SPDX-License-Identifier: MIT
# The module is not built here: this installs the tree from which DKMS builds it.
dkmsdir = $(prefix)/src/$(PACKAGE)-$(VERSION)
nobase_dist_dkms_DATA = \
	dkms.conf \
	include/kcomm_uapi.h \
	kmod/Kbuild \
	kmod/command.c \
	kmod/compat.h \
	kmod/context.c \
	kmod/handle.c \
	kmod/inode.c \
	kmod/internal.h \
	kmod/link.c \
	kmod/main.c \
	kmod/mapping.c \
	kmod/monitor.c \
	kmod/pin.c \
	kmod/probe.c \
	kmod/region.c \
	kmod/segment.c \
	kmod/sysfs.c \
	kmod/trace.h \
	kmod/user.c

install-data-local: check-dkms-version
.PHONY: check-dkms-version
check-dkms-version:
	@grep -qFx 'PACKAGE_VERSION="$(VERSION)"' $(srcdir)/dkms.conf || \
		{ echo "dkms.conf: PACKAGE_VERSION is not $(VERSION)" >&2; exit 1; }
