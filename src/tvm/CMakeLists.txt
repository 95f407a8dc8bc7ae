require_header(JSON_INCLUDE_DIR nlohmann/json.hpp nlohmann-json3-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(runnel_engine PRIVATE ${sources})
target_include_directories(runnel_engine SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR} PRIVATE ${JSON_INCLUDE_DIR})
