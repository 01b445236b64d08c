#include "engine/kubernetes/objects/quantity.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "core/units.hpp"
#include "formats/numbers.hpp"

namespace bursar::kube {
namespace {

// digits × 10^tens × 2^twos
struct Magnitude {
  Wide digits = 0;
  std::int64_t tens = 0;
  int twos = 0;
};

constexpr Wide kMostDigits = Wide{1} << 60;  // Leaves room for the largest suffix, 2^60.
constexpr Wide kBeyondAnyCount = Wide{1} << 100;
constexpr std::int64_t kLargestExponent = 1000;

std::optional<Magnitude> number_in(std::string_view text) {
  const std::size_t point = std::min(text.find('.'), text.size());
  if (text.empty() || text == "." || std::ranges::count(text, '.') > 1) return std::nullopt;
  Magnitude number;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at == point) continue;
    if (at > point) --number.tens;
    if (number.digits < kMostDigits) {
      number.digits = number.digits * 10 + (text[at] - '0');
    } else {
      ++number.tens;
    }
  }
  return number;
}

bool apply_suffix(Magnitude& number, std::string_view suffix) {
  constexpr std::string_view kDecimal = "num kMGTPE";  // From 10^-9, in steps of a thousand.
  constexpr std::string_view kBinary = " KMGTPE";
  if (suffix.empty()) return true;
  if (suffix.front() == ' ') return false;
  if (suffix.size() == 1 && kDecimal.contains(suffix.front())) {
    number.tens += 3 * static_cast<std::int64_t>(kDecimal.find(suffix.front())) - 9;
    return true;
  }
  if (suffix.size() == 2 && suffix.back() == 'i' && kBinary.contains(suffix.front())) {
    number.twos = 10 * static_cast<int>(kBinary.find(suffix.front()));
    return true;
  }
  if (suffix.front() != 'e' && suffix.front() != 'E') return false;
  suffix.remove_prefix(1);
  const bool negative = suffix.starts_with('-');
  if (negative || suffix.starts_with('+')) suffix.remove_prefix(1);
  const std::optional<std::int64_t> exponent = digits_in(suffix);
  if (exponent) number.tens += std::min(*exponent, kLargestExponent) * (negative ? -1 : 1);
  return exponent.has_value();
}

Wide divided(Wide value, Wide by, Round round) { return (value + (round == Round::up ? by - 1 : 0)) / by; }

}  // namespace

std::optional<std::int32_t> quantity_in(std::string_view text, Unit unit, Round round) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::size_t suffix = std::min(text.find_first_not_of("0123456789."), text.size());
  std::optional<Magnitude> number = number_in(text.substr(0, suffix));
  if (!number || !apply_suffix(*number, text.substr(suffix))) return std::nullopt;

  Wide thousandths = number->digits << number->twos;
  for (std::int64_t tens = number->tens + 3; tens > 0; --tens)
    thousandths = std::min(thousandths, kBeyondAnyCount) * 10;
  for (std::int64_t tens = number->tens + 3; tens < 0; ++tens) thousandths = divided(thousandths, 10, round);
  const Wide count = divided(thousandths, static_cast<std::int64_t>(unit), round);
  return static_cast<std::int32_t>(std::min<Wide>(count, std::numeric_limits<std::int32_t>::max()));
}

}  // namespace bursar::kube
