cmake_minimum_required(VERSION 3.25)
project(bursar VERSION 0.1.0 DESCRIPTION "A GPU scheduler that delivers budgets of time" LANGUAGES C CXX)

option(BURSAR_TESTS "Build the tests and benchmarks" OFF)
option(BURSAR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BURSAR_FUZZ "Build the fuzzers too, which needs clang" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/options.cmake)
include(cmake/targets.cmake)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

bursar_add_subdirectories(src)
if(BURSAR_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  bursar_add_subdirectories(tests)
  add_subdirectory(bench)
endif()

# Parsing the headers of Boost and the standard library is most of what a source costs to compile.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  bursar_compile_by_folder(${PROJECT_SOURCE_DIR})
endif()

include(cmake/package.cmake)
