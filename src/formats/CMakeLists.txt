# The client links this library and must start fast, so nothing here is loaded at run time.
find_package(Boost 1.81 REQUIRED)
foreach(name IN ITEMS boost_json boost_container yaml-cpp csv z)
  find_library(BURSAR_ARCHIVE_${name} NAMES lib${name}.a ${name} REQUIRED)
  list(APPEND archives ${BURSAR_ARCHIVE_${name}})
endforeach()

# Debian has no archive of this one. Only history/ uses it, so the client, which links --as-needed, leaves it out.
find_library(BURSAR_CCTZ cctz REQUIRED)

bursar_library(bursar_formats bursar_core Boost::headers ${archives} ${BURSAR_CCTZ})
