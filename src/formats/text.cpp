#include "formats/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace bursar {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr std::size_t kLongestQuote = 80;

struct CodePoint {
  char32_t value = kReplacement;
  std::size_t bytes = 1;
  bool valid = false;
};

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {.value = lead, .valid = true};
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes < 2 || bytes > 4 || text.size() < bytes) return {};
  char32_t value = lead & (0x7FU >> bytes);
  for (const char letter : text.substr(1, bytes - 1)) {
    const auto next = static_cast<unsigned char>(letter);
    if ((next & 0xC0U) != 0x80) return {};
    value = value << 6U | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kLeastByLength{0, 0, 0x80, 0x800, 0x10000};
  if (value < kLeastByLength.at(bytes) || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF)) return {};
  return {.value = value, .bytes = bytes, .valid = true};
}

using CodeRange = std::pair<char32_t, char32_t>;

bool in_any(std::span<const CodeRange> ranges, char32_t value) {
  return std::ranges::any_of(ranges, [&](CodeRange range) { return value >= range.first && value <= range.second; });
}

// C1 controls, line separators and the marks that change the direction of text.
constexpr auto kWideControls = std::to_array<CodeRange>({{0x80, 0x9F}, {0x2028, 0x202E}, {0x2066, 0x2069}});
constexpr auto kZeroWidth = std::to_array<CodeRange>({{0x300, 0x36F}, {0x200B, 0x200F}, {0xFE00, 0xFE0F}});
constexpr auto kDoubleWidth = std::to_array<CodeRange>({{0x1100, 0x115F},
                                                        {0x2E80, 0xA4CF},
                                                        {0xAC00, 0xD7A3},
                                                        {0xF900, 0xFAFF},
                                                        {0xFF00, 0xFF60},
                                                        {0x1F300, 0x1FAFF},
                                                        {0x20000, 0x3FFFD}});

constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ", "\t", "\r", "\n", "\v", "\f", "\u00A0", "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF"});

bool is_plain(char letter) { return letter > ' ' && letter < 0x7F; }

char lowercase_letter(char letter) { return is_letter(letter) ? static_cast<char>(letter | ' ') : letter; }

// Whatever the case. Two neighbours swapped are one edit.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  const auto same = [&](std::size_t in_left, std::size_t in_right) {
    return lowercase_letter(left[in_left - 1]) == lowercase_letter(right[in_right - 1]);
  };
  std::vector<std::size_t> row(right.size() + 1);
  for (std::size_t column = 0; column < row.size(); ++column) row[column] = column;
  std::vector<std::size_t> above;
  for (std::size_t line = 1; line <= left.size(); ++line) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = line;
    for (std::size_t column = 1; column < row.size(); ++column) {
      row[column] =
          std::min({above[column - 1] + (same(line, column) ? 0 : 1), above[column] + 1, row[column - 1] + 1});
      const bool swapped = line > 1 && column > 1 && same(line, column - 1) && same(line - 1, column);
      if (swapped) row[column] = std::min(row[column], two_above[column - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

bool all_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && !is_plain(text.front())) {
    const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view each) { return text.starts_with(each); });
    if (space == kSpaces.end()) break;
    text.remove_prefix(space->size());
  }
  while (!text.empty() && !is_plain(text.back())) {
    const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view each) { return text.ends_with(each); });
    if (space == kSpaces.end()) break;
    text.remove_suffix(space->size());
  }
  return text;
}

std::string without_no_break_spaces(std::string_view text) {
  constexpr std::string_view kNoBreak = "\u00A0";
  std::string plain;
  for (std::size_t at = text.find(kNoBreak); at != std::string_view::npos; at = text.find(kNoBreak)) {
    plain.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kNoBreak.size());
  }
  return plain.append(text);
}

std::string lowercase(std::string_view text) {
  std::string lower{text};
  std::ranges::transform(lower, lower.begin(), lowercase_letter);
  return lower;
}

bool same_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lowercase_letter, lowercase_letter);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    pieces.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

std::vector<std::string> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (const std::string_view piece = trimmed(text.substr(begin, end - begin)); !piece.empty()) {
      pieces.emplace_back(piece);
    }
    begin = end + 1;
  }
  return pieces;
}

bool is_valid_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      ++at;
      continue;
    }
    const CodePoint point = first_code_point(text.substr(at));
    if (!point.valid) return false;
    at += point.bytes;
  }
  return true;
}

std::string valid_utf8(std::string_view text) {
  if (is_valid_utf8(text)) return std::string{text};
  std::string valid;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    append_utf8(valid, point.value);
    text.remove_prefix(point.bytes);
  }
  return valid;
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const unsigned trailing = 1U + (code_point >= 0x800 ? 1U : 0U) + (code_point >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> trailing) | (code_point >> (6 * trailing)));
  for (unsigned left = trailing; left > 0; --left) {
    text += static_cast<char>(0x80U | ((code_point >> (6 * (left - 1))) & 0x3FU));
  }
}

std::string terminal_safe(std::string_view text) {
  if (std::ranges::all_of(text, [](char letter) { return letter == ' ' || is_plain(letter); })) {
    return std::string{text};
  }
  std::string safe;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    const auto number = static_cast<unsigned>(point.value);
    if (point.value == '\n') {
      safe += "\\n";
    } else if (point.value == '\t') {
      safe += "\\t";
    } else if (point.value < ' ' || point.value == 0x7F) {
      safe += fmt::format("\\x{:02x}", number);
    } else if (in_any(kWideControls, point.value)) {
      safe += fmt::format("\\u{:04x}", number);
    } else {
      append_utf8(safe, point.value);
    }
    text.remove_prefix(point.bytes);
  }
  return safe;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    if (point.bytes == 1) {
      ++width;
    } else if (!in_any(kZeroWidth, point.value)) {
      width += in_any(kDoubleWidth, point.value) ? 2U : 1U;
    }
    text.remove_prefix(point.bytes);
  }
  return width;
}

std::string in_quotes(std::string_view text) {
  std::size_t kept = 0;
  while (kept < text.size() && kept < kLongestQuote) kept += first_code_point(text.substr(kept)).bytes;
  return fmt::format("'{}{}'", terminal_safe(text.substr(0, kept)), kept < text.size() ? "..." : "");
}

std::optional<std::string> closest_word(std::string_view text, std::span<const std::string> known) {
  if (text.size() > kLongestQuote) return std::nullopt;
  std::optional<std::string> nearest;
  std::size_t least = text.size() < 4 ? 2 : 3;
  for (const std::string& candidate : known) {
    if (const std::size_t distance = edit_distance(text, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string did_you_mean(std::string_view text, std::span<const std::string> known) {
  const auto nearest = closest_word(text, known);
  return nearest ? fmt::format("; did you mean {}?", in_quotes(*nearest)) : "";
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_thousands(static_cast<long long>(count)), noun, count == 1 ? "" : "s");
}

std::string with_thousands(long long number) {
  std::string digits = std::to_string(number);
  const std::size_t sign = number < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

}  // namespace bursar
