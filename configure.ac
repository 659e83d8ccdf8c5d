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
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing (Debian: uthash-dev)])])
AC_CHECK_HEADER([sys/sdt.h], [], [AC_MSG_ERROR([sys/sdt.h is missing (Debian: systemtap-sdt-dev)])])

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([LIBNL_GENL], [libnl-genl-3.0])
# As system headers, which warnings and the lint leave alone.
LIBNL_GENL_CFLAGS=$(echo " $LIBNL_GENL_CFLAGS" | sed 's/ -I/ -isystem /g')
PKG_CHECK_MODULES([LIBNL_ROUTE], [libnl-route-3.0])
LIBNL_ROUTE_CFLAGS=$(echo " $LIBNL_ROUTE_CFLAGS" | sed 's/ -I/ -isystem /g')
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.6])
AC_ARG_WITH([pmix], [AS_HELP_STRING([--with-pmix],
	[build the plug-in for Open MPI's mpirun and srun --mpi=pmix @<:@if libpmix is found@:>@])])
AS_IF([test "$with_pmix" != no], [PKG_CHECK_MODULES([PMIX], [pmix >= 3], [have_pmix=yes],
	[AS_IF([test "$with_pmix" = yes], [AC_MSG_ERROR([libpmix is missing (Debian: libpmix-dev)])])])])
PMIX_CFLAGS=$(echo " $PMIX_CFLAGS" | sed 's/ -I/ -isystem /g')
AM_CONDITIONAL([HAVE_PMIX], [test "$have_pmix" = yes])
AC_ARG_WITH([verbs], [AS_HELP_STRING([--without-verbs],
	[leave out the RDMA plug-in, which is built if libibverbs and librdmacm are found])])
AS_IF([test "$with_verbs" != no], [
	PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.12.35 librdmacm], [with_verbs=yes], [
		AS_IF([test "$with_verbs" = yes], [AC_MSG_ERROR([$VERBS_PKG_ERRORS])])])])
VERBS_CFLAGS=$(echo " $VERBS_CFLAGS" | sed 's/ -I/ -isystem /g')
AM_CONDITIONAL([HAVE_VERBS], [test "$with_verbs" = yes])
PKG_CHECK_MODULES([CUNIT], [cunit], [have_cunit=yes], [have_cunit=no])
AM_CONDITIONAL([HAVE_CUNIT], [test "$have_cunit" = yes])
AC_CHECK_PROGS([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_CONFIG_FILES([Makefile lib/kcomm.pc])
AC_OUTPUT
