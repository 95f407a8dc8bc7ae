find_package(Threads REQUIRED)
require_package(fmt libfmt-dev)
require_package(hwy libhwy-dev)
require_header(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp libprotozero-dev)
require_header(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h libflatbuffers-dev)
require_program(FLATC flatc flatbuffers-compiler)
require_header(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh libkissfft-dev)
require_header(DLPACK_INCLUDE_DIR dlpack/dlpack.h libdlpack-dev)
require_library(RE2_LIBRARY libre2-dev re2)
require_library(UTF8PROC_LIBRARY libutf8proc-dev utf8proc)

# Leptonica is not linked, but opened by this name when a model first decodes an image.
require_library(LEPTONICA_LIBRARY libleptonica-dev lept leptonica)
file(REAL_PATH ${LEPTONICA_LIBRARY} leptonica_file)
string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" leptonica_soname ${leptonica_file})
set_source_files_properties(ops/decode_image.cc PROPERTIES
                            COMPILE_DEFINITIONS RUNNEL_LEPTONICA_SONAME="${leptonica_soname}")

# The engine as objects: the shared library, the command line, the Python module and the tests all link it.
add_library(runnel_engine OBJECT)
foreach(folder base graph ops onnx tflite rewrite runtime cpu api)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  target_sources(runnel_engine PRIVATE ${sources})
endforeach()
target_include_directories(runnel_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(runnel_engine SYSTEM PRIVATE
  ${DLPACK_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR} ${FLATBUFFERS_INCLUDE_DIR} ${KISSFFT_INCLUDE_DIR})
target_link_libraries(runnel_engine PUBLIC fmt::fmt hwy::hwy Threads::Threads)
target_link_libraries(runnel_engine PUBLIC ${RE2_LIBRARY} ${UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
set_source_files_properties(base/info.cc PROPERTIES COMPILE_DEFINITIONS RUNNEL_VERSION="${PROJECT_VERSION}")

# TFLite's schema becomes a header now rather than in the build, because the linters run before that.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tflite/schema.fbs)
execute_process(COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
                COMMAND_ERROR_IS_FATAL ANY)
configure_file(${generated}/schema_generated.h ${generated}/tflite/schema_generated.h COPYONLY)
# The translation runs once for each model, so it is made small rather than fast.
file(GLOB_RECURSE tflite_sources tflite/*.cc)
set_source_files_properties(${tflite_sources} PROPERTIES COMPILE_OPTIONS "-isystem${generated};-Os")

# Kernels need their loops unrolled and their helpers inlined in every kind of build. The other files hold plain loops that
# runs and loads spend time in, and need them vectorized.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpu/kernels/*.cc)
file(GLOB format_sources CONFIGURE_DEPENDS cpu/formats/*.cc)
set_source_files_properties(${kernel_sources} base/elements.cc ${format_sources} ops/binary.cc ops/quantize.cc ops/reduce.cc ops/sample.cc PROPERTIES COMPILE_OPTIONS -O3)
# Loops that choose between floats are vectorized only if a comparison may be made where its result is not used.
file(GLOB typed_sources CONFIGURE_DEPENDS cpu/kernels/typed/*.cc)
set_property(SOURCE ${typed_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)
# Products of codes round alike on processors with and without a fused multiply-add.
set_property(SOURCE cpu/kernels/code_product.cc APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
# On x86, GCC interleaves independent chains of instructions only when asked.
set_property(SOURCE cpu/kernels/elementwise.cc APPEND PROPERTY COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

add_subdirectory(cuda)
