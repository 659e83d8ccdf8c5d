# SPDX-License-Identifier: MIT
AC_PREREQ([2.69])
AC_INIT([kcomm], [0.1.0])
AC_CONFIG_SRCDIR([include/kcomm.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects no-dist-gzip dist-xz tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
# libkcomm.a is made from the shared library's objects, so nothing is compiled twice.
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

# KCOMM_FIND(VARIABLE, MODULES, IF-NOT-FOUND): its headers count as the system's, which warnings
# and the lint leave alone.
AC_DEFUN([KCOMM_FIND], [
	PKG_CHECK_MODULES([$1], [$2], [], [$3])
	$1_CFLAGS=$(echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g')])

# KCOMM_REQUIRE(VARIABLE, MODULES, DEBIAN-PACKAGES)
AC_DEFUN([KCOMM_REQUIRE], [
	KCOMM_FIND([$1], [$2], [AC_MSG_ERROR([pkg-config does not find $2 (Debian: $3)])])])

# KCOMM_SUMMARY(PART, STATE)
AC_DEFUN([KCOMM_SUMMARY], [summary=$(printf '%s\n  %-28s %s' "$summary" "$1" "$2")])

# KCOMM_OPTION(NAME, VARIABLE, MODULES, DEBIAN-PACKAGES, PART): --with-NAME and HAVE_VARIABLE.
AC_DEFUN([KCOMM_OPTION], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [require the $5; by default it is built if
		pkg-config finds $3])])
	AS_CASE([$with_$1],
		[no], [state="no: --without-$1"],
		[yes], [KCOMM_REQUIRE([$2], [$3], [$4]); state=yes],
		[''], [state=yes; KCOMM_FIND([$2], [$3], [state="no: needs $4"])],
		[AC_MSG_ERROR([--with-$1 takes no folder: name it in PKG_CONFIG_PATH])])
	AM_CONDITIONAL([HAVE_$2], [test "$state" = yes])
	KCOMM_SUMMARY([$5], [$state])])

AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing (Debian: uthash-dev)])])
AC_CHECK_HEADER([sys/sdt.h], [], [AC_MSG_ERROR([sys/sdt.h is missing (Debian: systemtap-sdt-dev)])])
KCOMM_REQUIRE([HWLOC], [hwloc >= 2.1], [libhwloc-dev])
KCOMM_REQUIRE([SMARTCOLS], [smartcols], [libsmartcols-dev])
KCOMM_REQUIRE([JANSSON], [jansson], [libjansson-dev])
KCOMM_REQUIRE([LIBNL_GENL], [libnl-genl-3.0], [libnl-genl-3-dev])
KCOMM_REQUIRE([LIBNL_ROUTE], [libnl-route-3.0], [libnl-route-3-dev])
KCOMM_REQUIRE([NETTLE], [nettle >= 3.6], [nettle-dev])

KCOMM_SUMMARY([library, tools, TCP and CUDA], [yes])
KCOMM_OPTION([verbs], [VERBS], [libibverbs >= 1.12.35 librdmacm], [libibverbs-dev librdmacm-dev],
	[RDMA plug-in])
KCOMM_OPTION([opencl], [OPENCL], [OpenCL >= 1.2], [ocl-icd-opencl-dev], [OpenCL plug-in])
KCOMM_OPTION([ofi], [OFI], [libfabric >= 1.17], [libfabric-dev], [libfabric plug-in])
KCOMM_OPTION([ucx], [UCX], [ucx >= 1.13], [libucx-dev], [UCX plug-in])
KCOMM_OPTION([pmix], [PMIX], [pmix >= 3], [libpmix-dev], [PMIx plug-in])
KCOMM_OPTION([libfabric], [LIBFABRIC], [libfabric >= 1.17], [libfabric-dev], [libfabric provider])
KCOMM_OPTION([cunit], [CUNIT], [cunit], [libcunit1-dev], [unit tests])
AC_CHECK_PROGS([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])
AS_IF([test -n "$SCDOC"], [state=yes], [state="no: needs scdoc"])
KCOMM_SUMMARY([manual pages], [$state])

# So that a program built with pkg-config's flags finds a library that the loader would not.
AS_IF([test "$prefix" != /usr], [AC_SUBST([PC_RPATH], [' -Wl,-rpath,${libdir}'])])

AC_CONFIG_FILES([Makefile lib/kcomm.pc])
AC_OUTPUT

AC_MSG_RESULT([
kcomm $PACKAGE_VERSION will be installed under $prefix:$summary

DKMS builds the kernel module, and pip the Python package: see docs/install.md.])
