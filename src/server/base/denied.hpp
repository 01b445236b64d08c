#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace bursar {

enum class Denial : std::uint8_t { forbidden, not_found, conflict, unavailable };

// A well-formed request that the rules turn down. Like an InputError, its message is one line that names the cause and
// the fix. The API answers with the status of the same name.
class Denied : public std::runtime_error {
 public:
  Denied(Denial why, const std::string& message) : std::runtime_error{message}, why_{why} {}

  [[nodiscard]] Denial why() const { return why_; }

 private:
  Denial why_;
};

}  // namespace bursar
