include(GNUInstallDirs)

# With an engine of its own, so that the one file can be copied over DLR's. The pool's threads forbid unloading it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(dlr SHARED ${sources})
target_link_libraries(dlr PRIVATE runnel_engine)
target_include_directories(dlr INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(dlr PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(dlr PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(NOT SKBUILD)
  install(TARGETS dlr EXPORT runnel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES ${PROJECT_SOURCE_DIR}/include/dlr.h ${PROJECT_SOURCE_DIR}/include/dlr_common.h TYPE INCLUDE)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/runnel)
  file(CREATE_LINK ../../lib/libdlr.so ${PROJECT_BINARY_DIR}/python/runnel/libdlr.so SYMBOLIC)
  return()
endif()

# auditwheel would rename the libraries that this one needs, and a copy of it would never find them. So they lie beside
# it under their own names, and a copy takes those beside itself or else the system's.
set_target_properties(dlr PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS dlr LIBRARY DESTINATION runnel COMPONENT python)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:dlr> RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES "^(ld-|lib(c|dl|m|pthread|rt|gcc_s|stdc[+][+])[.]so)")
  foreach(library IN LISTS needed)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${CMAKE_INSTALL_PREFIX}/runnel/${name})
  endforeach()
]] COMPONENT python)
