#include "formats/table.hpp"

#include <algorithm>
#include <utility>

#include "formats/text.hpp"

namespace bursar {

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (const Column& column : columns_) {
    titles_.push_back(terminal_safe(column.title));
    widths_.push_back(display_width(titles_.back()));
  }
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  for (std::size_t column = 0; column < cells.size(); ++column) {
    cells[column] = terminal_safe(cells[column]);
    widths_[column] = std::max(widths_[column], display_width(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::string text;
  if (!std::ranges::all_of(titles_, &std::string::empty)) append_line(text, titles_);
  for (const auto& row : rows_) append_line(text, row);
  return text;
}

void Table::append_line(std::string& text, const std::vector<std::string>& cells) const {
  std::size_t gap = 0;  // Written only before a cell, so that no line ends in spaces.
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::size_t padding = widths_[column] - display_width(cells[column]);
    const bool right = columns_[column].align == Align::right;
    if (right) gap += padding;
    if (!cells[column].empty()) text.append(std::exchange(gap, 0), ' ').append(cells[column]);
    gap += (right ? 0 : padding) + 2;
  }
  text += '\n';
}

}  // namespace bursar
