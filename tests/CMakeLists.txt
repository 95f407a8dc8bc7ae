require_package(GTest libgmock-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(cuda/emulator|fuzz)/")
add_executable(runnel_tests ${sources})
target_include_directories(runnel_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Optimizing the tests themselves would double the time that they take to build.
target_compile_options(runnel_tests PRIVATE -O0)
target_link_libraries(runnel_tests PRIVATE runnel_engine neural_network_runtime GTest::gmock GTest::gtest_main)
add_test(NAME runnel_tests COMMAND runnel_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Here so that they are linted and free of warnings. A Python test builds them against an installed copy.
add_library(examples OBJECT ../examples/cpp/classify.cc ../examples/cpp/wrap.cc)
target_link_libraries(examples PRIVATE runnel::runnel)

if(TARGET runnel_cuda)
  add_subdirectory(cuda/emulator)
endif()
if(RUNNEL_SANITIZERS MATCHES fuzzer)
  add_subdirectory(fuzz)
endif()
