cmake_minimum_required(VERSION 3.20)
project(pad LANGUAGES C)

find_package(runnel 0.1 REQUIRED)
add_executable(pad pad.c)
target_link_libraries(pad PRIVATE runnel::neural_network_runtime)
