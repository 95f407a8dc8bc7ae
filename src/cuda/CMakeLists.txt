# The CUDA device. Planning is part of the engine and needs no toolkit; the plug-in is built where there is one.
require_header(XXHASH_INCLUDE_DIR xxhash.h libxxhash-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cc lower/*.cc)
target_sources(runnel_engine PRIVATE ${sources})

# The kernels' headers become strings, which NVRTC compiles at run time.
file(GLOB kernel_headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kernels kernels/*.cuh)
foreach(header IN LISTS kernel_headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/${header})
  file(READ kernels/${header} text)
  string(APPEND names "\"${header}\", ")
  string(APPEND texts "R\"cuh(${text})cuh\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/cuda/kernel_headers.inc @ONLY CONTENT
  "constexpr std::array kHeaderNames = {@names@};\nconstexpr std::array kHeaders = {@texts@};\n")
set_source_files_properties(compiler.cc TARGET_DIRECTORY runnel_engine PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_subdirectory(plugin)
