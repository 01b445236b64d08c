bursar_library(bursar_os fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# It alone needs libfmt, which bursar-stop must do without on a cluster's nodes.
set_source_files_properties(log.cpp PROPERTIES UNITY_GROUP log)
# bursar-session is linked statically, so it must do without the look-ups of users that the others make.
set_source_files_properties(child.cpp fd.cpp processes.cpp unix_socket.cpp PROPERTIES UNITY_GROUP processes)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(bursar_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${version_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/write_version.cmake
  BYPRODUCTS ${version_source})
target_sources(bursar_os PRIVATE ${version_source})
