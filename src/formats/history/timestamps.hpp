#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>
#include <string_view>

#include "formats/history/history.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text_source.hpp"
#include "formats/times.hpp"

namespace bursar::history {

// A fault in how the whole file is read, where any other InputError only costs its row.
class Ambiguity : public InputError {
 public:
  using InputError::InputError;
};

// Reads a history's times: dates in its cluster's zone, and numbers of seconds.
class Timestamps {
 public:
  Timestamps(const std::string& zone, DateOrder order);  // No zone means this machine's.

  // The first twelve days of a month read both ways, so look ahead.
  void learn_date_order(TextSource& source);

  // Empty for a placeholder. When clocks go back an hour comes twice: the first that is `not_before` is meant.
  std::optional<Seconds> read(std::string_view text, std::optional<Seconds> not_before = {},
                              DecimalMark mark = DecimalMark::point);

  void say_what_was_assumed(History& history) const;

 private:
  WrittenTime date_in(std::string_view text);
  Seconds in_zone(const WrittenTime& written, std::optional<Seconds> not_before);

  cctz::time_zone zone_;
  bool zone_was_given_;
  bool zone_was_used_ = false;
  DateOrder order_;
};

}  // namespace bursar::history
