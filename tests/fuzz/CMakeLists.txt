if(NOT BURSAR_FUZZ)
  return()
endif()

# The parsers of the larger layers are named one by one, to spare instrumenting all of those layers.
set(parsers
    engine/kubernetes/objects/quantity.cpp
    engine/slurm/comment.cpp engine/slurm/notation.cpp
    server/access/addresses.cpp
    server/http/request.cpp server/http/request_reader.cpp
    server/jobs/patterns.cpp
    server/notifications/address.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bursar-fuzz ${sources} ${parsers})
target_link_libraries(bursar-fuzz PRIVATE bursar_sim ${BURSAR_ARCHIVE_boost_url})
target_link_options(bursar-fuzz PRIVATE -fsanitize=fuzzer)
foreach(target bursar-fuzz bursar_formats bursar_sim)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
