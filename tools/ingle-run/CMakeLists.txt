find_package(CLI11 2.1 REQUIRED)

add_executable(ingle-run ingle-run.cpp Npy.cpp)
target_link_libraries(ingle-run PRIVATE IngleRuntimeCore CLI11::CLI11)
