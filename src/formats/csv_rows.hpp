#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "formats/spreadsheet.hpp"
#include "formats/text_source.hpp"

namespace bursar {

// Splits text into rows of trimmed UTF-8 cells, one row at a time. Blank rows are rows too.
class CsvRows {
 public:
  CsvRows(TextSource source, char separator, std::size_t lines_before = 0)
      : source_(std::move(source)), separator_(separator), last_line_(lines_before) {}

  bool next();
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }  // Until the next row.
  [[nodiscard]] bool blank() const;
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] std::size_t line() const { return line_; }  // Where the row begins.
  [[nodiscard]] const std::string& file_name() const { return source_.name(); }

  [[noreturn]] void refuse(std::string_view message) const;

 private:
  bool read_line(std::string_view& line);
  void split_plainly(std::string_view line);
  void split_quoted(std::string_view line);

  TextSource source_;
  char separator_;
  std::size_t line_ = 0;
  std::size_t last_line_;
  std::vector<std::string> unquoted_;
  std::vector<std::string_view> cells_;
};

}  // namespace bursar
