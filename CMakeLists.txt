cmake_minimum_required(VERSION 3.25)

set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build; kernels add -O3")
project(runnel VERSION 0.1.0 DESCRIPTION "A fast runtime for neural networks" LANGUAGES C CXX)

option(RUNNEL_BUILD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow)

include(cmake/Require.cmake)
add_subdirectory(src)
include(cmake/EngineDigest.cmake)
add_subdirectory(src/tvm)
add_subdirectory(src/cli)
add_subdirectory(src/dlr)
add_subdirectory(src/nnrt)
include(cmake/Install.cmake)
add_subdirectory(bench)

# pip names its own interpreter. In a checkout, the module is built once `make` has filled .venv.
if(NOT SKBUILD AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/installed)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "The Python to build the module for")
endif()
if(Python_EXECUTABLE)
  add_subdirectory(python)
endif()

if(RUNNEL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
