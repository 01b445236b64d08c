# test_nvml.py gives it the real library's name.
add_library(stand_in_nvml MODULE stand_in_nvml.cpp)
target_link_libraries(stand_in_nvml PRIVATE bursar_options)
set_target_properties(stand_in_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
