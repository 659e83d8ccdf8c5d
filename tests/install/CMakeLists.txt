# SPDX-License-Identifier: MIT
# A user's project, which use.sh builds against an installed kcomm.
cmake_minimum_required(VERSION 3.13)
project(user C CXX)

find_package(kcomm 99 QUIET)
if(kcomm_FOUND)
  message(FATAL_ERROR "kcomm ${kcomm_VERSION} passes for version 99")
endif()
find_package(kcomm 0.1 REQUIRED)

add_executable(heat ../../examples/heat.c)
target_link_libraries(heat kcomm::kcomm)

add_executable(heat-static ../../examples/heat.c)
target_link_libraries(heat-static kcomm::static)

add_executable(ring user.c)
set_source_files_properties(user.c PROPERTIES LANGUAGE CXX)
target_link_libraries(ring kcomm::kcomm)
