# Two programs share one command tree. The client links only what it needs, since every library slows its start.

find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)

file(GLOB_RECURSE light CONFIGURE_DEPENDS *.cpp)
list(FILTER light EXCLUDE REGEX "/cli/(server_commands/.*|main\\.cpp)$")
add_library(bursar_cli STATIC ${light})
target_link_libraries(bursar_cli PUBLIC bursar_options bursar_os bursar_formats PRIVATE CLI11::CLI11)
target_include_directories(bursar_cli SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})

add_executable(bursar main.cpp)
target_link_libraries(bursar PRIVATE bursar_cli)
target_link_options(bursar PRIVATE LINKER:--as-needed)

file(GLOB_RECURSE server_commands CONFIGURE_DEPENDS server_commands/*.cpp)
add_executable(bursar-server ${server_commands})
target_link_libraries(bursar-server PRIVATE bursar_cli $<TARGET_NAME_IF_EXISTS:bursar_server>
                      $<TARGET_NAME_IF_EXISTS:bursar_sim> $<TARGET_NAME_IF_EXISTS:bursar_slurm_engine>)
