cmake_minimum_required(VERSION 3.20)
project(examples LANGUAGES CXX)

find_package(runnel 0.1 REQUIRED)
foreach(example classify wrap)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE runnel::runnel)
endforeach()
