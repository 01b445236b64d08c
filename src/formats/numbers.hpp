#pragma once

// Numbers as people write them. Like every parser in this folder, these throw a InputError that quotes the text and
// shows a good spelling; the caller adds the flag, field or line with `about`.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace bursar {

// What decides whether 1,234 and 1.234 are a little over one or over a thousand.
enum class DecimalMark : std::uint8_t {
  likely_point,  // Nothing is known: 1.234 is a little over one, and 1,234 is refused.
  unknown,       // The source may well use either: both are refused.
  point,
  comma,
};

inline constexpr std::int64_t kMillion = 1'000'000;

// In millionths, to the nearest. Reads 1.5, 1,5, 1 234.5, 1.234,5 and 1.5e3; empty for what is no number.
std::optional<Wide> millionths_in(std::string_view text, DecimalMark mark = DecimalMark::likely_point);

// The mark that this number can only be using, if it shows one: a comma for 2,5, nothing for 2,500.
std::optional<DecimalMark> mark_shown_by(std::string_view text);

double parse_number(std::string_view text, DecimalMark mark = DecimalMark::likely_point);
std::int64_t parse_integer(std::string_view text, std::int64_t least = std::numeric_limits<std::int64_t>::min(),
                           std::int64_t most = std::numeric_limits<std::int64_t>::max(),
                           DecimalMark mark = DecimalMark::likely_point);
int parse_count(std::string_view text);  // From 0 to the largest int.
bool parse_flag(std::string_view text);  // true, yes, on, 1, and their opposites.

// Nothing but decimal digits, as programs write them. Never throws.
std::optional<std::int64_t> digits_in(std::string_view text);

// With at most this many decimals, no trailing zeros and no exponent.
std::string format_number(double value, int decimals = 6);

// To this many decimals, ties as the exact binary value decides.
double rounded(double value, int decimals);

}  // namespace bursar
