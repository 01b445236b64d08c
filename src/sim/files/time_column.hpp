#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "formats/csv_reader.hpp"
#include "formats/times.hpp"

namespace bursar {

// Reads a column of times, which holds either durations from the start, or dates and Unix times.
class TimeColumn {
 public:
  TimeColumn(std::filesystem::path file, std::span<const CsvColumn> columns, std::size_t column,
             DateOrder order = DateOrder::unknown)
      : file_(std::move(file)), columns_(columns), column_(column), order_(order) {}

  // A duration comes back as a Unix time, with an offset of zero.
  WrittenTime read(const CsvReader& row);

  [[nodiscard]] bool holds_dates() const { return holds_dates_.value_or(false); }
  [[nodiscard]] DateOrder order() const { return order_; }

  // After the last row. A spreadsheet's count of days would otherwise pass for seconds.
  void refuse_day_numbers() const;

 private:
  std::optional<WrittenTime> date_in(std::string_view text);
  [[nodiscard]] DateOrder order_shown_in_file() const;

  std::filesystem::path file_;
  std::span<const CsvColumn> columns_;
  std::size_t column_;
  DateOrder order_;
  bool order_sought_ = false;
  std::optional<bool> holds_dates_;
  bool all_like_day_numbers_ = true;
  std::size_t line_with_fraction_ = 0;
};

// Taking a time that names no zone as UTC.
Time as_utc(const WrittenTime& written);

}  // namespace bursar
