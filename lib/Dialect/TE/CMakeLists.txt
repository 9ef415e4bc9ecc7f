add_subdirectory(Analysis)
add_subdirectory(Builder)
add_subdirectory(IR)
add_subdirectory(Transforms)
