# Only the toolkit's headers are needed: the plug-in opens NVIDIA's libraries at run time.
find_path(CUDA_INCLUDE_DIR nvrtc.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDA_INCLUDE_DIR})
if(CUDA_INCLUDE_DIR)
  file(STRINGS ${CUDA_INCLUDE_DIR}/cuda.h is_cuda_13 REGEX "define CUDA_VERSION 13")
endif()
if(NOT is_cuda_13 OR NOT CUDNN_INCLUDE_DIR)
  message(STATUS "Building without the CUDA plug-in, which needs the headers of CUDA 13 and cuDNN 9")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(runnel_cuda MODULE ${sources})
target_include_directories(runnel_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(runnel_cuda SYSTEM PRIVATE ${CUDA_INCLUDE_DIR} ${CUDNN_INCLUDE_DIR})
target_link_libraries(runnel_cuda PRIVATE ${CMAKE_DL_LIBS})
# Whatever builds the engine builds the plug-in. Ninja would drop a direct dependency of objects on a library.
add_custom_target(runnel_plugins DEPENDS runnel_cuda)
add_dependencies(runnel_engine runnel_plugins)

# Inside a Python package, NVIDIA's own packages are its neighbours.
cmake_path(GET CUDA_INCLUDE_DIR PARENT_PATH toolkit)
set(nvidia_folders $ORIGIN/../nvidia/cu13/lib $ORIGIN/../nvidia/cudnn/lib ${toolkit}/lib64)
set_target_properties(runnel_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "${nvidia_folders}")

include(GNUInstallDirs)
if(SKBUILD)
  install(TARGETS runnel_cuda LIBRARY DESTINATION runnel COMPONENT python)
else()
  install(TARGETS runnel_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/runnel)
  file(CREATE_LINK ../../lib/librunnel_cuda.so ${PROJECT_BINARY_DIR}/python/runnel/librunnel_cuda.so SYMBOLIC)
endif()
