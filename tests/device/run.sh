#!/bin/bash
# SPDX-License-Identifier: MIT
# The device cases on OpenCL, and on a stand-in for CUDA's driver. The job suite has the mock.
. "$(dirname "$0")/../net/lib.sh"

# The OpenCL implementation keeps what it has allocated until exit.
TEST_DEVICE=opencl ASAN_OPTIONS=detect_leaks=0 job_test opencl --once device/
TEST_DEVICE=opencl ASAN_OPTIONS=detect_leaks=0 KCOMM_TRANSPORTS=tcp job_test opencl-tcp --subset vm device/

export TEST_DEVICE=cuda LD_LIBRARY_PATH=$PWD/tests/device/.libs ASAN_OPTIONS=detect_leaks=0
job_test fake-cuda device/
FAKE_CUDA_NO_IPC=1 job_test fake-cuda-no-ipc device/order device/receives device/active
