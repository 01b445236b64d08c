find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)

# Every migrations/NNN/*.sql becomes an element of the list in migrations.cpp.
file(GLOB scripts CONFIGURE_DEPENDS migrations/*/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
set(elements "")
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/0*([0-9]+)/[^/]+$" "\\1" version ${script})
  file(READ ${script} text)
  string(APPEND elements "MigrationScript{.version = ${version}, .sql = R\"sql(${text})sql\"},\n")
endforeach()
file(CONFIGURE OUTPUT migration_scripts.inc CONTENT "@elements@" @ONLY)

bursar_library(bursar_store bursar_core bursar_formats bursar_os SQLite::SQLite3)
bursar_load_on_use(bursar_store PostgreSQL::PostgreSQL)
target_include_directories(bursar_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
