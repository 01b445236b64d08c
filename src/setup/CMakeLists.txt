find_package(OpenSSL REQUIRED)

# Every file of deploy/slurm becomes an element of the list in slurm_files.cpp.
file(GLOB deployed CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/slurm/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${deployed})
set(elements "")
foreach(file IN LISTS deployed)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND elements "DeployedFile{.name = \"${name}\", .text = R\"file(${text})file\"},\n")
endforeach()
file(CONFIGURE OUTPUT deployed_files.inc CONTENT "@elements@" @ONLY)

bursar_library(bursar_setup bursar_formats bursar_os bursar_local_engine OpenSSL::Crypto)
target_include_directories(bursar_setup PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
