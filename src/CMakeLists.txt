find_package(Threads REQUIRED)
require_package(fmt libfmt-dev)
require_package(hwy libhwy-dev)
require_header(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp libprotozero-dev)

# The engine as objects: the shared library, the command line, the Python module and the tests all link it.
add_library(runnel_engine OBJECT)
foreach(folder base graph ops onnx rewrite runtime cpu api)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  target_sources(runnel_engine PRIVATE ${sources})
endforeach()
target_include_directories(runnel_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(runnel_engine SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(runnel_engine PUBLIC fmt::fmt hwy::hwy Threads::Threads)
set_source_files_properties(base/info.cc PROPERTIES COMPILE_DEFINITIONS RUNNEL_VERSION="${PROJECT_VERSION}")

# Kernels need their loops unrolled and their helpers inlined in every kind of build.
file(GLOB kernel_sources CONFIGURE_DEPENDS cpu/kernels/*.cc)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -O3)
