# Stand-ins for NVIDIA's driver and compiler, each in a folder of its own for LD_LIBRARY_PATH.
function(add_stand_in folder file)
  add_library(emulated_${folder} MODULE ${ARGN})
  target_include_directories(emulated_${folder} SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  # Threads switch stacks through longjmp, which fortified builds refuse.
  target_compile_options(emulated_${folder} PRIVATE -O2 -U_FORTIFY_SOURCE)
  set_target_properties(emulated_${folder} PROPERTIES
    OUTPUT_NAME ${file} PREFIX "" SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET default)
endfunction()

add_stand_in(driver libcuda.so.1 driver.cc threads.cc)
add_stand_in(compiler libnvrtc.so.13 compiler.cc)
target_compile_definitions(emulated_compiler PRIVATE CXX="${CMAKE_CXX_COMPILER}" FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
