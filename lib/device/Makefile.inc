# SPDX-License-Identifier: MIT
libkc_la_SOURCES += lib/device/plugin.h

if HAVE_OPENCL
pkglib_LTLIBRARIES += kcomm-opencl.la
endif
kcomm_opencl_la_CPPFLAGS = $(PLUGIN_DEFINES) $(OPENCL_CFLAGS)
kcomm_opencl_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_opencl_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_opencl_la_LIBADD = libkcplugin.la $(OPENCL_LIBS)
kcomm_opencl_la_SOURCES = lib/device/opencl.c

pkglib_LTLIBRARIES += kcomm-cuda.la
kcomm_cuda_la_CPPFLAGS = $(PLUGIN_DEFINES)
kcomm_cuda_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_cuda_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_cuda_la_LIBADD = libkcplugin.la
kcomm_cuda_la_SOURCES = lib/device/cuda.c lib/device/cuda_driver.h
