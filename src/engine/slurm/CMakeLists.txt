bursar_library(bursar_slurm_engine bursar_core bursar_formats bursar_os)

# It is sent to a job's nodes for each stop, so it is small, and loads no shared library but libc.
add_executable(bursar-stop stop/main.cpp)
target_link_libraries(bursar-stop PRIVATE bursar_stopping)
target_link_options(bursar-stop PRIVATE -s -static-libstdc++ -static-libgcc -Wl,--as-needed)
