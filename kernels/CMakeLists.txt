cmake_minimum_required(VERSION 3.20)
project(hearth_kernels LANGUAGES CXX)

option(HEARTH_CROSS_CHECK "Build only the program that compares instruction sets" OFF)
option(HEARTH_SANITIZE "Stop at the first bad access to memory or undefined behaviour" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(HEARTH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(${sanitizers})
endif()

find_package(Threads REQUIRED)
add_library(hearth_core STATIC
  csrc/attender.cpp csrc/blocks.cpp csrc/dispatch.cpp csrc/encoder.cpp csrc/experts.cpp
  csrc/machine.cpp csrc/pool.cpp csrc/program.cpp csrc/recurrence.cpp csrc/sample.cpp
  csrc/isa/portable.cpp)
target_include_directories(hearth_core PUBLIC csrc)
target_link_libraries(hearth_core PUBLIC Threads::Threads)
# A compiler that fused a multiply and an add in one tile shape and not in another would make a
# token's result depend on its batch. Every fused multiply-add is written out instead.
target_compile_options(hearth_core PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno)
target_compile_options(hearth_core PUBLIC ${sanitizers})

# Only these files see the wider instructions, so the module loads on any processor.
function(add_instruction_set name)
  target_sources(hearth_core PRIVATE csrc/isa/${name}.cpp)
  set_source_files_properties(csrc/isa/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_instruction_set(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni -mfma -mf16c
                      -mtune=icelake-server -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(neon -march=armv8.2-a+dotprod)
endif()

if(HEARTH_CROSS_CHECK OR HEARTH_SANITIZE)
  add_executable(cross_check csrc/cross_check.cpp)
  target_link_libraries(cross_check PRIVATE hearth_core)
endif()
if(HEARTH_CROSS_CHECK)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_native NB_STATIC csrc/module.cpp)
target_link_libraries(_native PRIVATE hearth_core)
install(TARGETS _native LIBRARY DESTINATION hearth_kernels)
