cmake_minimum_required(VERSION 3.25)
project(MyOpt LANGUAGES C CXX)

find_package(Ingle REQUIRED COMPONENTS Compiler)

add_executable(my-opt my-opt.cpp)
target_link_libraries(my-opt PRIVATE Ingle::Pipelines)
