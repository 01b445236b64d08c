#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "formats/numbers.hpp"

namespace bursar {

inline constexpr Duration kLongestDuration = std::chrono::days{36'500};

// Reads 90m, 1h30m, 1.5 hours, 2d, 250ms, 1:30:00, 2-12:00:00, "2 days, 3:00:00" and PT1H30M. A bare number is
// seconds. 10:00 is refused: it is ten minutes to Slurm and ten hours to most people.
Duration parse_duration(std::string_view text, DecimalMark mark = DecimalMark::likely_point);

// The same for what people count in hours, days or months, so a bare number other than 0 is refused, as is 6M.
Duration parse_period(std::string_view text);
void refuse_months_or_minutes(std::string_view text);

// As Slurm reads --time: minutes, m:s, h:m:s, d-h, d-h:m or d-h:m:s. Empty for UNLIMITED, INFINITE and -1.
std::optional<Duration> parse_slurm_time(std::string_view text);

// Exact, and read back by parse_duration: "1h30m", "2d3h4m5s", "250ms", "0s".
std::string format_duration(Duration duration);

// For people, to its two largest units: "2d3h", "4m5s", "0s".
std::string format_rough_duration(Duration duration);

constexpr std::int64_t whole_seconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

}  // namespace bursar
