foreach(engine local slurm kubernetes)
  target_link_libraries(bursar_server PUBLIC $<TARGET_NAME_IF_EXISTS:bursar_${engine}_engine>)
endforeach()
