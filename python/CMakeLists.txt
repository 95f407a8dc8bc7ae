require_package(Python python3-dev 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
# nanobind keeps to the stable ABI from Python 3.12 on, so one wheel serves all of those.
nanobind_add_module(runnel_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
get_directory_property(nanobind_library BUILDSYSTEM_TARGETS)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
target_compile_options(${nanobind_library} PRIVATE -w)
target_include_directories(runnel_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(runnel_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(runnel_python PRIVATE runnel_cli runnel_engine)
set_target_properties(runnel_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY runnel)

if(SKBUILD)
  install(TARGETS runnel_python LIBRARY DESTINATION runnel COMPONENT python)
else()
  # Links to the sources complete the package, so that PYTHONPATH=build/<preset>/python needs no install.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/runnel)
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} runnel/*)
  list(FILTER entries EXCLUDE REGEX __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${CMAKE_CURRENT_BINARY_DIR}/${entry} SYMBOLIC)
  endforeach()
endif()
