#include "formats/csv_rows.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestRow = std::size_t{1} << 20U;

struct QuotedRow {
  std::vector<std::string> cells;
  bool ended = false;
};

void add_quoted_cell(void* text, std::size_t size, void* row) {
  static_cast<QuotedRow*>(row)->cells.emplace_back(size == 0 ? "" : static_cast<const char*>(text), size);
}

void end_quoted_row(int /*terminator*/, void* row) { static_cast<QuotedRow*>(row)->ended = true; }

}  // namespace

bool CsvRows::next() {
  std::string_view line;
  if (!read_line(line)) return false;
  line_ = last_line_;
  split_plainly(line);
  const auto opens_quote = [](std::string_view cell) { return cell.starts_with('"'); };
  if (line.contains('"') && !line.starts_with('#') && std::ranges::any_of(cells_, opens_quote)) split_quoted(line);
  return true;
}

bool CsvRows::blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

void CsvRows::refuse(std::string_view message) const {
  throw InputError(fmt::format("{}:{}: {}", file_name(), line_, message));
}

bool CsvRows::read_line(std::string_view& line) {
  if (!source_.next_line(line)) return false;
  ++last_line_;
  return true;
}

void CsvRows::split_plainly(std::string_view line) {
  cells_.clear();
  for (const auto* begin = line.begin();;) {
    const auto* end = std::find(begin, line.end(), separator_);
    cells_.push_back(trimmed({begin, end}));
    if (end == line.end()) return;
    begin = end + 1;
  }
}

// Strictly: a lenient parser would let one stray quote swallow the rows after it.
void CsvRows::split_quoted(std::string_view line) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> release{&parser, csv_free};
  csv_set_delim(&parser, static_cast<unsigned char>(separator_));
  csv_set_space_func(&parser, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });

  QuotedRow row;
  for (std::size_t length = line.size();; length += line.size() + 1) {
    for (const std::string_view piece : {line, std::string_view{"\n"}}) {
      if (csv_parse(&parser, piece.data(), piece.size(), add_quoted_cell, end_quoted_row, &row) != piece.size()) {
        refuse("a quote is out of place; put the whole cell in quotes, and double each quote inside it");
      }
    }
    if (row.ended) break;
    if (length > kLongestRow || !read_line(line)) refuse("a quote opens here and never closes; close or remove it");
  }
  unquoted_ = std::move(row.cells);
  cells_.clear();
  for (const std::string& cell : unquoted_) cells_.push_back(trimmed(cell));
}

}  // namespace bursar
