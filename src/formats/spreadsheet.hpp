#pragma once

#include <string>
#include <string_view>

namespace bursar {

// A cell of text: in quotes if it needs them, and behind an apostrophe if a spreadsheet would take it for a formula.
// The second undoes the apostrophe.
std::string spreadsheet_cell(std::string_view text);
std::string_view without_formula_guard(std::string_view text);

}  // namespace bursar
