find_package(Boost 1.81 REQUIRED)
bursar_library(bursar_core fmt::fmt Boost::headers)
