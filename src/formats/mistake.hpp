#pragma once

#include <stdexcept>

namespace bursar {

// Bad input from a person: a flag, a file or a request. Its message is one line that names the cause and the fix.
// A command prints it and exits 2; the API answers 400.
class Mistake : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace bursar
