# bench/speed runs these.
add_executable(bench-pass pass.cpp)
target_link_libraries(bench-pass PRIVATE bursar_core)

add_executable(bench-caps caps.cpp)
target_link_libraries(bench-caps PRIVATE bursar_core)

add_executable(bench-shapes shapes.cpp)
target_link_libraries(bench-shapes PRIVATE bursar_sim)

add_executable(bench-estimates estimates.cpp)
target_link_libraries(bench-estimates PRIVATE bursar_sim)
