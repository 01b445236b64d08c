#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

namespace bursar {

// "WHAT: No such file or directory"
inline std::string errno_text(std::string_view what, int number = errno) {
  return std::string{what} + ": " + std::generic_category().message(number);
}

// Throws a std::system_error that reads like errno_text.
[[noreturn]] inline void throw_errno(std::string_view what, int number = errno) {
  throw std::system_error{number, std::generic_category(), std::string{what}};
}

// Returns a system call's result, or throws if it is negative.
template <typename Result>
Result or_throw(Result result, std::string_view what) {
  if (result < 0) throw_errno(what);
  return result;
}

// Repeats a system call for as long as signals interrupt it.
template <typename Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace bursar
