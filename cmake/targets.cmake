# How every library, program and test of the project is declared.

add_library(bursar_options INTERFACE)
target_include_directories(bursar_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bursar_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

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

# bursar_test(NAME LIBRARIES...): one GoogleTest program from every source in this folder.
function(bursar_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE bursar_options GTest::gmock GTest::gtest_main ${ARGN})
  target_compile_definitions(${name} PRIVATE BURSAR_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()
