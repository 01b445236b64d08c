#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace bursar {

// Bad input from a person: a flag, a file or a request. Its message is one line that names the cause and the fix.
// A command prints it and exits 2; the API answers 400.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Calls `read`, and puts the flag, field or line in front of its InputError: about("--grace", [&] { ... }).
template <typename Read>
decltype(auto) about(std::string_view subject, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(std::string{subject} + ": " + error.what());
  }
}

}  // namespace bursar
