# Writes the bundled files into bundle.cpp, as string literals.
file(READ ${web}/src/dashboard/index.html dashboard_html)
file(READ ${web}/src/dashboard/icon.svg icon)
file(READ ${here}/dist/dashboard.js dashboard_script)
file(READ ${here}/dist/dashboard.css dashboard_style)
file(READ ${here}/dist/report.js report_script)
file(READ ${here}/dist/report.css report_style)

# Their licences ask to travel with every copy.
foreach(package preact uplot @fontsource-variable/inter)
  file(READ ${here}/node_modules/${package}/LICENSE licence)
  string(APPEND licences "/*! ${package}\n\n${licence}*/\n")
endforeach()
string(APPEND dashboard_script "${licences}")
string(APPEND report_script "${licences}")

string(SHA256 digest "${dashboard_html}${icon}${dashboard_script}${dashboard_style}")

configure_file(${CMAKE_CURRENT_LIST_DIR}/bundle.cpp.in ${here}/bundle.cpp @ONLY)
file(TOUCH ${here}/bundle.cpp)
