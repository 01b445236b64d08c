#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bursar {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

// Aligned columns for people. Every cell is made terminal-safe.
//   Table table{{{"JOB", Align::right}, {"STATE"}}};
//   table.add({"7", "running"});
class Table {
 public:
  explicit Table(std::vector<Column> columns);

  void add(std::vector<std::string> cells);  // Missing cells are blank.
  [[nodiscard]] bool empty() const { return rows_.empty(); }

  // Each line ends in a newline. With no titles there is no line for them.
  [[nodiscard]] std::string text() const;

 private:
  void append_line(std::string& text, const std::vector<std::string>& cells) const;

  std::vector<Column> columns_;
  std::vector<std::size_t> widths_;
  std::vector<std::string> titles_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace bursar
