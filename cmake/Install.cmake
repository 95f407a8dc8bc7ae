# The shared libraries, and what `cmake --install` puts under its prefix.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(runnel SHARED)
add_library(runnel::runnel ALIAS runnel)
target_link_libraries(runnel PRIVATE runnel_engine)
target_compile_features(runnel INTERFACE cxx_std_20)
target_include_directories(runnel INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(runnel PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:--no-undefined)
# Until version 1, each minor version may change the binary interface.
set_target_properties(runnel PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)

install(TARGETS runnel_command)
install(TARGETS runnel EXPORT runnel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS neural_network_runtime EXPORT runnel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/runnel include/neural_network_runtime TYPE INCLUDE)

# On OpenHarmony, programs link a second library too. A linker script gives this one that name.
file(WRITE ${PROJECT_BINARY_DIR}/lib/libneural_network_core.so "INPUT(-lneural_network_runtime)\n")
install(FILES ${PROJECT_BINARY_DIR}/lib/libneural_network_core.so TYPE LIB)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/runnel)
install(EXPORT runnel NAMESPACE runnel:: FILE runnel-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(runnel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/runnel-config-version.cmake DESTINATION ${package_folder})

# A pkg-config file finds the rest from its own place, because the prefix is chosen after configuring.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library runnel neural_network_runtime)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/library.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
