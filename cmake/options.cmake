# The flags that every target shares.

add_library(bursar_options INTERFACE)
target_include_directories(bursar_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bursar_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 raises these falsely inside std::string and std::optional (its bugs 105329 and 80635).
  target_compile_options(bursar_options INTERFACE -Wno-restrict -Wno-maybe-uninitialized)
endif()

if(BURSAR_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fstack-protector-strong -ffunction-sections -fdata-sections")
  # A folder is one object, so without this the client would carry all of each folder that it touches.
  add_link_options($<$<CONFIG:Release>:LINKER:--gc-sections>)
endif()
