add_subdirectory(IR)
add_subdirectory(Transforms)
