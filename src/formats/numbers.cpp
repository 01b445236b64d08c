#include "formats/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMostDigits = 20;
constexpr auto kGroupSpaces = std::to_array<std::string_view>({"\u00A0", "\u202F", "\u2009", "\u2019", "'", "_"});

// Removes a leading sign, and tells whether it was a minus.
bool take_sign(std::string_view& text) {
  for (const std::string_view minus : {"-", "\u2212"}) {
    if (!text.starts_with(minus)) continue;
    text.remove_prefix(minus.size());
    return true;
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  return false;
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain{text};
  for (const std::string_view space : kGroupSpaces) {
    for (std::size_t at = plain.find(space); at != std::string::npos; at = plain.find(space, at)) {
      plain.replace(at, space.size(), " ");
    }
  }
  return plain;
}

// The digits of "1234", or of "1,234,567" with one kind of separator between groups of three.
std::optional<std::string> ungrouped(std::string_view text) {
  const std::size_t first = text.find_first_not_of("0123456789");
  if (first == std::string_view::npos) return std::string{text};
  if (first == 0 || first > 3 || text.front() == '0' || !std::string_view{" ,."}.contains(text[first])) return {};
  std::string digits;
  for (const std::string_view group : split(text, text[first])) {
    if (!all_digits(group) || (!digits.empty() && group.size() != 3)) return std::nullopt;
    digits += group;
  }
  return digits;
}

// Whether the text's only mark could as well separate thousands as decimals.
bool reads_both_ways(std::string_view text) {
  const std::size_t mark = text.find_first_of(",.");
  return mark != std::string_view::npos && text.size() == mark + 4 && ungrouped(text).has_value() &&
         all_digits(text.substr(0, mark));
}

std::size_t decimal_mark_in(std::string_view text, DecimalMark mark) {
  const std::size_t last = text.find_last_of(",.");
  if (last == std::string_view::npos || text.find(text[last]) != last) return std::string_view::npos;
  if (!reads_both_ways(text)) return last;
  const bool is_point = text[last] == '.';
  if (mark == DecimalMark::unknown || (mark == DecimalMark::likely_point && !is_point)) {
    throw InputError(fmt::format("{0} could mean {1}{2} or {1}.{2}; write {1}{2} or {1}.{2}0", in_quotes(text),
                                 text.substr(0, last), text.substr(last + 1)));
  }
  return is_point == (mark != DecimalMark::comma) ? last : std::string_view::npos;
}

// Removes a trailing exponent and returns it.
std::optional<int> take_exponent(std::string_view& text) {
  const std::size_t letter = text.find_first_of("eE");
  if (letter == std::string_view::npos) return 0;
  std::string_view digits = text.substr(letter + 1);
  text = text.substr(0, letter);
  const bool negative = take_sign(digits);
  const auto exponent = digits_in(digits);
  if (!exponent || *exponent > 99) return std::nullopt;
  return static_cast<int>(negative ? -*exponent : *exponent);
}

// 0.DIGITS × 10^whole_digits, in millionths.
std::optional<Wide> scaled_digits(std::string_view digits, std::ptrdiff_t whole_digits) {
  while (digits.starts_with('0')) {
    digits.remove_prefix(1);
    --whole_digits;
  }
  if (digits.empty() || whole_digits < -6) return 0;
  if (std::cmp_greater(whole_digits, kMostDigits)) return std::nullopt;
  const auto kept = static_cast<std::size_t>(whole_digits + 6);
  Wide value = 0;
  for (std::size_t at = 0; at < kept; ++at) value = value * 10 + (at < digits.size() ? digits[at] - '0' : 0);
  return value + (kept < digits.size() && digits[kept] >= '5' ? 1 : 0);
}

std::string range_in_words(std::int64_t least, std::int64_t most) {
  if (most >= std::numeric_limits<int>::max() && least > std::numeric_limits<int>::min()) {
    return fmt::format("{} or more, up to {}", least, most);
  }
  return fmt::format("{} to {}", least, most);
}

}  // namespace

std::optional<Wide> millionths_in(std::string_view text, DecimalMark mark) {
  const std::string plain = with_plain_spaces(trimmed(text));
  std::string_view rest = plain;
  const bool negative = take_sign(rest);
  const std::size_t length = rest.size();
  const auto exponent = take_exponent(rest);
  if (!exponent) return std::nullopt;
  if (rest.size() < length) mark = rest.contains(',') ? DecimalMark::comma : DecimalMark::point;

  const std::size_t at = decimal_mark_in(rest, mark);
  const auto whole = ungrouped(rest.substr(0, at));
  const std::string_view decimals = at == std::string_view::npos ? "" : rest.substr(at + 1);
  if (!whole) return std::nullopt;
  const std::string digits = *whole + std::string{decimals};
  if (!all_digits(digits)) return std::nullopt;
  const auto value = scaled_digits(digits, std::ssize(*whole) + *exponent);
  if (!value) return std::nullopt;
  return negative ? -*value : *value;
}

std::optional<DecimalMark> mark_shown_by(std::string_view text) {
  const std::size_t last = text.find_last_of(",.");
  if (last == std::string_view::npos || reads_both_ways(text) || text.contains('e') || text.contains('E')) return {};
  take_sign(text);
  if (text.empty() || !is_digit(text.front()) || !is_digit(text.back()) || reads_both_ways(text)) return std::nullopt;
  if (!millionths_in(text, DecimalMark::point)) return std::nullopt;
  const char mark = text[text.find_last_of(",.")];
  const bool groups = std::ranges::count(text, mark) > 1;
  return (mark == '.') != groups ? DecimalMark::point : DecimalMark::comma;
}

double parse_number(std::string_view text, DecimalMark mark) {
  const auto value = millionths_in(text, mark);
  if (!value) throw InputError(fmt::format("{} is not a number; write one such as 2 or 0.25", in_quotes(text)));
  return static_cast<double>(*value) / kMillion;
}

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most, DecimalMark mark) {
  if (const auto plain = digits_in(text); plain && *plain >= least && *plain <= most) return *plain;
  // As a whole number, 1,234 has only one reading.
  if (reads_both_ways(text) && !text.ends_with("000")) {
    if (text.contains(',') && mark != DecimalMark::comma) mark = DecimalMark::point;
    if (text.contains('.') && mark == DecimalMark::unknown) mark = DecimalMark::comma;
  }
  const auto value = millionths_in(text, mark);
  if (!value || *value % kMillion != 0) {
    throw InputError(fmt::format("{} is not a whole number; write one such as 8", in_quotes(text)));
  }
  const Wide whole = *value / kMillion;
  if (whole < least || whole > most) {
    throw InputError(fmt::format("{} is out of range; give {}", in_quotes(text), range_in_words(least, most)));
  }
  return static_cast<std::int64_t>(whole);
}

int parse_count(std::string_view text) {
  return static_cast<int>(parse_integer(text, 0, std::numeric_limits<int>::max()));
}

bool parse_flag(std::string_view text) {
  const std::string word = lowercase(trimmed(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw InputError(fmt::format("{} is neither true nor false; write one of those", in_quotes(text)));
}

std::optional<std::int64_t> digits_in(std::string_view text) {
  std::int64_t value = 0;
  if (text.empty() || !is_digit(text.front())) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::string format_number(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (text.contains('.')) {
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
  }
  return text == "-0" ? "0" : text;
}

double rounded(double value, int decimals) {
  if (!std::isfinite(value)) return value;
  const std::string text = fmt::format("{:.{}f}", value, decimals);
  const std::string_view digits = text;
  std::from_chars(digits.begin(), digits.end(), value);
  return value + 0.0;  // Turns -0 into 0.
}

}  // namespace bursar
