find_package(CURL REQUIRED)
bursar_library(bursar_net)
target_link_libraries(bursar_net PRIVATE CURL::libcurl)
