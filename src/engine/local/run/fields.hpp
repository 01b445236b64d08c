#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bursar {

// Lines of `name=value`, as the server and a supervisor write to each other. A reader skips names that it does not
// know, since a supervisor may be older than the server.
class Fields {
 public:
  Fields() = default;
  explicit Fields(std::string_view text);  // A last line with no end is not yet written, and is left out.

  Fields& add(std::string_view name, std::string_view value);
  Fields& add(std::string_view name, std::int64_t value) { return add(name, std::to_string(value)); }
  template <typename Values>
  Fields& add_each(std::string_view name, const Values& values) {
    for (const auto& value : values) add(name, value);
    return *this;
  }

  // Of a name that is repeated, these give the last.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> find_number(std::string_view name) const;
  template <typename Number = std::int64_t>
  [[nodiscard]] Number number(std::string_view name) const {
    return static_cast<Number>(find_number(name).value_or(0));
  }

  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  template <typename Number>
  [[nodiscard]] std::vector<Number> numbers(std::string_view name) const {
    std::vector<Number> values;
    for (const std::string& value : texts(name)) values.push_back(static_cast<Number>(leading_number(value)));
    return values;
  }

  [[nodiscard]] std::string encoded() const;

  static std::int64_t leading_number(std::string_view text);  // Zero if there is none.

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace bursar
