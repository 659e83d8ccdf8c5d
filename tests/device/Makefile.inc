# SPDX-License-Identifier: MIT
TESTS += tests/device/run.sh
EXTRA_DIST += tests/device/run.sh
EXTRA_tests_job_job_test_DEPENDENCIES += kcomm-cuda.la
tests_job_job_test_SOURCES += \
	tests/device/cuda.c \
	tests/device/device.c \
	tests/device/mishaps.c \
	tests/device/mock.c \
	tests/device/rig.c \
	tests/device/rig.h
if HAVE_OPENCL
tests_job_job_test_SOURCES += tests/device/opencl.c
tests_job_job_test_CPPFLAGS += $(OPENCL_CFLAGS)
tests_job_job_test_LDADD += $(OPENCL_LIBS)
EXTRA_tests_job_job_test_DEPENDENCIES += kcomm-opencl.la
endif

check_LTLIBRARIES += tests/device/libcuda.la
tests_device_libcuda_la_SOURCES = tests/device/fake_cuda.c
tests_device_libcuda_la_LDFLAGS = -version-info 1 -rpath /nowhere
