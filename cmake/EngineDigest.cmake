# Gives the engine a digest of its source and its compiler, which is the same wherever it is built. Packed weights in a
# .runnel file are used only by an engine with the digest of the one that made them.

if(CMAKE_SCRIPT_MODE_FILE)
  set(digests ${COMPILER})
  foreach(source IN LISTS SOURCES)
    file(SHA256 ${source} digest)
    string(APPEND digests ${digest})
  endforeach()
  string(SHA256 digest ${digests})
  string(SUBSTRING ${digest} 0 16 digest)
  file(WRITE ${OUTPUT} "namespace runnel {\nextern const char* const kEngineDigest = \"${digest}\";\n}\n")
  return()
endif()

file(GLOB_RECURSE engine_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cc src/*.h)
list(FILTER engine_files EXCLUDE REGEX "^src/(cli|cuda|dlr|nnrt|tvm)/")
set(digest_source ${PROJECT_BINARY_DIR}/engine_digest.cc)
add_custom_command(OUTPUT ${digest_source} DEPENDS ${CMAKE_CURRENT_LIST_FILE} ${engine_files}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${digest_source} "-DSOURCES=${engine_files}"
          -DCOMPILER=${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION} -P ${CMAKE_CURRENT_LIST_FILE}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_library(runnel_digest STATIC ${digest_source})

require_library(XXHASH_LIBRARY libxxhash-dev xxhash)
target_link_libraries(runnel_engine PUBLIC runnel_digest ${XXHASH_LIBRARY})
