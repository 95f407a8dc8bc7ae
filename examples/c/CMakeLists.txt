cmake_minimum_required(VERSION 3.20)
project(classify LANGUAGES C)

find_package(runnel 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE runnel::runnel)
