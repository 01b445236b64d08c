# How every library, program and test of the project is declared.

function(bursar_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# bursar_library(NAME LIBRARIES...): every source in and below this folder, but for the programs' *main.cpp.
function(bursar_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC bursar_options ${ARGN})
endfunction()

# bursar_load_on_use(TARGET LIBRARY): the target gets the library's headers, and loads it by os/shared_library.hpp.
function(bursar_load_on_use target library)
  target_include_directories(${target} SYSTEM PRIVATE $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
  get_target_property(file ${library} LOCATION)
  file(REAL_PATH ${file} file)
  set_property(GLOBAL APPEND PROPERTY BURSAR_LOADED_ON_USE ${file})
endfunction()

# bursar_embed(TARGET FILE): the target's sources get the file's text as a string literal, by including "NAME.inc".
function(bursar_embed target path)
  cmake_path(GET path FILENAME name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT [[R"script(@text@)script"]] @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

# bursar_test(NAME LIBRARIES...): one GoogleTest program from every source in this folder.
function(bursar_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE bursar_options GTest::gmock GTest::gtest_main ${ARGN})
  target_compile_definitions(${name} PRIVATE BURSAR_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  # Optimising GoogleTest's macros would take longer than running them.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O0>)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# Makes each folder's sources one translation unit, for every target in and below `directory`, but for sources that
# name their own UNITY_GROUP.
function(bursar_compile_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} generated)
      get_source_file_property(chosen ${source} TARGET_DIRECTORY ${target} UNITY_GROUP)
      if(NOT generated AND NOT chosen)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(MAKE_C_IDENTIFIER ${folder} group)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
  get_directory_property(below DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS below)
    bursar_compile_by_folder(${subdirectory})
  endforeach()
endfunction()
