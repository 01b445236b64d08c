bursar_library(bursar_server $<TARGET_NAME_IF_EXISTS:bursar_sim> bursar_store bursar_os bursar_formats Threads::Threads)

# A folder that needs more than these says so in its own feature.cmake.
file(GLOB features CONFIGURE_DEPENDS */feature.cmake)
foreach(feature IN LISTS features)
  include(${feature})
endforeach()
