find_package(CURL REQUIRED)
bursar_library(bursar_net bursar_os)
bursar_load_on_use(bursar_net CURL::libcurl)
