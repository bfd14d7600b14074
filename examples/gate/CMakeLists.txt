# cmake -S . -B build -DTILE=96 && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(gate NONE)

find_program(KERNELCHECK kernelcheck REQUIRED)

# Fails the build unless the files fit the devices in kernelcheck.toml. It runs every time, since
# headers and profiles matter too; what has not changed comes from kernelcheck's cache.
# For a library, give $<TARGET_FILE:name>, and CMake builds that first.
function(kernelcheck_gate name)
  add_custom_target(${name} ALL
    COMMAND "${KERNELCHECK}" scan ${ARGN} --config "${PROJECT_SOURCE_DIR}/kernelcheck.toml"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
endfunction()

set(TILE 16 CACHE STRING "Pixels along each side of a work-group's tile")
kernelcheck_gate(blur blur.cl -D TILE=${TILE})
