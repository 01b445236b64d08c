# Each engine is a library of its own.
bursar_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})
