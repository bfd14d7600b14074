# cmake -S . -B build -DTILE=96 && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(gate NONE)

find_program(KERNELCHECK kernelcheck REQUIRED)

# Fails the build unless the files fit the devices in kernelcheck.toml. It runs again only when a
# file, an option or the settings change. For a library, give FILES $<TARGET_FILE:name>.
function(kernelcheck_gate name)
  cmake_parse_arguments(PARSE_ARGV 1 GATE "" "" "FILES;OPTIONS")
  set(settings "${PROJECT_SOURCE_DIR}/kernelcheck.toml")
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}.fits")
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${KERNELCHECK}" scan ${GATE_FILES} --config "${settings}" ${GATE_OPTIONS}
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${GATE_FILES} "${settings}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${stamp}")
endfunction()

set(TILE 16 CACHE STRING "Pixels along each side of a work-group's tile")
kernelcheck_gate(blur FILES blur.cl OPTIONS -D TILE=${TILE})
