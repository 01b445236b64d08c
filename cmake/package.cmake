# What `cmake --install` copies, and the .deb that `cpack` makes of it.

include(GNUInstallDirs)
set(package_files ${PROJECT_SOURCE_DIR}/deploy/package)

# The client looks for the other programs at ../libexec/bursar, so the whole tree can be moved.
install(TARGETS bursar DESTINATION bin)
install(TARGETS bursar-server bursar-session bursar-stop bursar-supervisor DESTINATION libexec/bursar)
install(FILES ${package_files}/bursar.service ${package_files}/bursar-runs.service DESTINATION lib/systemd/system)
install(FILES ${package_files}/bursar.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/bursar)
install(DIRECTORY deploy/ DESTINATION ${CMAKE_INSTALL_DATADIR}/bursar USE_SOURCE_PERMISSIONS PATTERN package EXCLUDE)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES docs/third-party.md DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)

# Installs what `bursar ARGUMENTS` prints, so that it always matches the program.
function(bursar_install_printed arguments file destination)
  set(printed ${PROJECT_BINARY_DIR}/${file})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:bursar>\" ${arguments}
                                OUTPUT_FILE \"${printed}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${printed} DESTINATION ${destination} ${ARGN})
endfunction()

bursar_install_printed("manual" bursar.1 ${CMAKE_INSTALL_MANDIR}/man1)
bursar_install_printed("completion bash" bursar.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME bursar)
bursar_install_printed("completion zsh" _bursar ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)

# Only the package writes to /etc: `cmake --install` stays inside its prefix, and overwrites nobody's configuration.
install(FILES ${package_files}/bursar.yaml DESTINATION /etc/bursar COMPONENT configuration EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} bursar ALL / ${PROJECT_BINARY_DIR} bursar configuration /)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The bursar project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_DESCRIPTION
    "Leaders fund a tree of budgets in advance. bursar delivers that GPU time, lends\n"
    "out what is unused, and says why each job waits. It runs jobs itself on one\n"
    "machine, and through Slurm or Kubernetes on many.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
# dpkg-shlibdeps finds only what is linked.
get_property(loaded_on_use GLOBAL PROPERTY BURSAR_LOADED_ON_USE)
foreach(library IN LISTS loaded_on_use)
  execute_process(COMMAND dpkg-query --search ${library} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([^:]+):")
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CMAKE_MATCH_1}")
  endif()
endforeach()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "munge, slurm-client")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${package_files}/conffiles ${package_files}/postinst ${package_files}/prerm)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
