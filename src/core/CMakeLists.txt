bursar_library(bursar_core fmt::fmt)
