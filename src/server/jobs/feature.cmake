# container.sh becomes a string in the server.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/container.sh)
file(READ ${CMAKE_CURRENT_LIST_DIR}/container.sh script)
file(CONFIGURE OUTPUT generated/container.sh.inc CONTENT [[R"script(@script@)script"]] @ONLY)
target_include_directories(bursar_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
