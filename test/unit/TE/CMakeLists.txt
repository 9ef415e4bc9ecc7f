add_executable(TETests IndexExprTest.cpp)
target_link_libraries(TETests PRIVATE IngleTEAnalysis GTest::gtest_main)
ingle_use_mlir(TETests)
