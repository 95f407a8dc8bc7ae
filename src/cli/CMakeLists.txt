require_package(CLI11 libcli11-dev)
require_package(nlohmann_json nlohmann-json3-dev)
require_header(STB_INCLUDE_DIR stb/stb_image.h libstb-dev)

# The commands as objects, which the program and the Python module both link.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /main.cc$)
add_library(runnel_cli OBJECT ${sources})
target_include_directories(runnel_cli SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(runnel_cli PRIVATE runnel_engine CLI11::CLI11 nlohmann_json::nlohmann_json)
# These two are mostly their libraries' templates, and nothing in them needs speed.
set_source_files_properties(command_line.cc json.cc PROPERTIES COMPILE_OPTIONS -Os)

add_executable(runnel_command main.cc)
target_link_libraries(runnel_command PRIVATE runnel_cli runnel_engine)
set_target_properties(runnel_command PROPERTIES OUTPUT_NAME runnel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
