find_package(OpenSSL REQUIRED)
find_library(BURSAR_ARCHIVE_boost_url NAMES libboost_url.a boost_url REQUIRED)
target_link_libraries(bursar_server PRIVATE OpenSSL::SSL ${BURSAR_ARCHIVE_boost_url})
