# Bundles web/ and compiles the result in. npm installs into the build folder, and only when the lock file changes.
find_program(NPM npm REQUIRED)

set(web ${PROJECT_SOURCE_DIR}/web)
set(here ${CMAKE_CURRENT_BINARY_DIR})
set(installed ${here}/node_modules/.package-lock.json)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)

add_custom_command(
  OUTPUT ${installed}
  COMMAND ${CMAKE_COMMAND} -E copy ${web}/package.json ${web}/package-lock.json ${here}
  COMMAND ${NPM} ci --ignore-scripts --omit=dev --prefer-offline --no-audit --no-fund --loglevel=error
  DEPENDS ${web}/package-lock.json
  COMMENT "Installing the dashboard's packages"
  VERBATIM)

add_custom_command(
  OUTPUT ${here}/bundle.cpp
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${here}/node_modules
          ${here}/node_modules/.bin/esbuild dashboard=${web}/src/dashboard/main.tsx report=${web}/src/report/main.tsx
          --bundle --minify --target=es2022 --loader:.woff2=dataurl --log-level=warning --outdir=${here}/dist
  COMMAND ${CMAKE_COMMAND} -D web=${web} -D here=${here} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${installed} ${web_sources} ${web}/tsconfig.json embed.cmake bundle.cpp.in
  COMMENT "Bundling the dashboard"
  VERBATIM)

bursar_library(bursar_pages bursar_formats $<TARGET_NAME_IF_EXISTS:bursar_sim>)
target_sources(bursar_pages PRIVATE ${here}/bundle.cpp)
set_source_files_properties(${here}/bundle.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
