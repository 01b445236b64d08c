#pragma once

// Libraries that most runs of a program never call are loaded at their first use. libcurl, libpq and ICU bring thirty
// others, which would take megabytes of every server's memory and milliseconds of every start.

namespace bursar {

// Throws std::runtime_error, which says what to install. The library is never unloaded.
void* library_symbol(const char* library, const char* name);

}  // namespace bursar

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): the names are the library's.
#define BURSAR_SYMBOL_NAME(function) #function

// The C function of that name, with the type that its header gives it.
#define BURSAR_LIBRARY_FUNCTION(library, function) \
  reinterpret_cast<decltype(&::function)>(::bursar::library_symbol(library, BURSAR_SYMBOL_NAME(function)))

// Declares a stand-in, which hides that function in the enclosing namespace.
#define BURSAR_LOAD_ON_USE(library, function)                              \
  inline constexpr auto function = [](auto... arguments) {                 \
    static const auto loaded = BURSAR_LIBRARY_FUNCTION(library, function); \
    return loaded(arguments...);                                           \
  }
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
