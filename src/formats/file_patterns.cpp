#include "formats/file_patterns.hpp"

#include <algorithm>
#include <cstdint>

#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {

std::string expand_file_pattern(std::string_view pattern, const std::map<char, std::string>& values) {
  constexpr std::int64_t kWidestPadding = 10;
  std::string result;
  while (!pattern.empty()) {
    const std::size_t letter = pattern.front() == '%' ? pattern.find_first_not_of("0123456789", 1) : pattern.size();
    const auto value = letter < pattern.size() ? values.find(pattern[letter]) : values.end();
    if (value == values.end()) {
      result += pattern.front();
      pattern.remove_prefix(pattern.starts_with("%%") ? 2 : 1);
      continue;
    }
    const std::int64_t width = std::min(digits_in(pattern.substr(1, letter - 1)).value_or(0), kWidestPadding);
    if (all_digits(value->second)) result.append(std::max<std::int64_t>(0, width - std::ssize(value->second)), '0');
    result += value->second;
    pattern.remove_prefix(letter + 1);
  }
  return result;
}

}  // namespace bursar
