find_package(OpenSSL REQUIRED)
bursar_library(bursar_kubernetes_engine bursar_formats bursar_os bursar_net OpenSSL::Crypto Threads::Threads)
