# The client links this library and must start fast, so it takes archives where their licences allow.
find_package(Boost 1.81 REQUIRED)
foreach(name IN ITEMS boost_json boost_container utf8proc yaml-cpp z)
  find_library(BURSAR_ARCHIVE_${name} NAMES lib${name}.a ${name} REQUIRED)
  list(APPEND archives ${BURSAR_ARCHIVE_${name}})
endforeach()

find_library(BURSAR_CCTZ cctz REQUIRED)  # Debian has no archive of it.
find_library(BURSAR_CSV csv REQUIRED)    # Shared, as the LGPL asks.
find_package(ICU REQUIRED COMPONENTS i18n)

bursar_library(bursar_formats bursar_core bursar_os Boost::headers ${archives} ${BURSAR_CCTZ} ${BURSAR_CSV})
bursar_load_on_use(bursar_formats ICU::i18n)

# The client reads no files of text. With their readers in an object apart, it needs no libcsv.
file(GLOB file_readers budgets_file.cpp csv_*.cpp decoder.cpp settings_file.cpp text_source.cpp yaml*.cpp)
set_source_files_properties(${file_readers} PROPERTIES UNITY_GROUP file_readers)
