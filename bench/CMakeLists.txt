# bench/policy runs both.
add_executable(bench-pass pass.cpp)
target_link_libraries(bench-pass PRIVATE bursar_core)

add_executable(bench-estimates estimates.cpp)
target_link_libraries(bench-estimates PRIVATE bursar_sim)
