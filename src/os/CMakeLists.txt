bursar_library(bursar_os fmt::fmt Threads::Threads)
