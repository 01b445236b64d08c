#include "formats/spreadsheet.hpp"

#include <algorithm>
#include <array>

#include "formats/text.hpp"

namespace bursar {
namespace {

bool starts_formula(std::string_view text) {
  const std::string_view rest = trimmed(text);
  // East Asian spreadsheets take the wide signs too.
  constexpr auto kSigns = std::to_array<std::string_view>({"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"});
  return text.starts_with('\t') || text.starts_with('\r') ||
         std::ranges::any_of(kSigns, [&](std::string_view sign) { return rest.starts_with(sign); });
}

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",;\"\t\r\n") == std::string_view::npos && !text.starts_with('#')) return std::string{text};
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string spreadsheet_cell(std::string_view text) {
  return csv_cell(starts_formula(text) ? "'" + std::string{text} : std::string{text});
}

std::string_view without_formula_guard(std::string_view text) {
  return text.starts_with('\'') && starts_formula(text.substr(1)) ? text.substr(1) : text;
}

}  // namespace bursar
