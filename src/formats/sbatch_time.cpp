#include "formats/sbatch_time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

constexpr auto kNamedHours = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"midnight", "00:00"}, {"elevenses", "11:00"}, {"noon", "12:00"}, {"fika", "15:00"}, {"teatime", "16:00"}});

// MMDD[YY], MM/DD[/YY] or MM.DD[.YY], and perhaps -HH:MM[:SS].
std::optional<Time> month_first_time(std::string_view text, Time now) {
  const std::string_view date = text.substr(0, text.find('-'));
  const std::string_view clock = text.substr(std::min(text.size(), date.size() + 1));
  std::vector<std::string> parts = split_list(date, "/.");
  if (all_digits(date) && (date.size() == 4 || date.size() == 6)) {
    parts.clear();
    for (std::size_t at = 0; at < date.size(); at += 2) parts.emplace_back(date.substr(at, 2));
  }
  const auto is_short = [](const std::string& part) { return all_digits(part) && part.size() <= 2; };
  if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(parts, is_short)) return std::nullopt;
  if (!clock.empty() && !clock.contains(':')) return std::nullopt;  // As in 2026-03-04.

  const auto in_year = [&](std::string_view year) { return fmt::format("{}-{:0>2}-{:0>2}", year, parts[0], parts[1]); };
  const std::string today = format_local_time(now).substr(0, std::string_view{"YYYY-MM-DD"}.size());
  std::string day = in_year(parts.size() == 3 ? fmt::format("20{:0>2}", parts[2]) : today.substr(0, 4));
  if (parts.size() == 2 && day < today) day = in_year(std::to_string(std::stoi(today) + 1));
  return parse_time(fmt::format("{} {}", day, clock));
}

}  // namespace

Time parse_sbatch_time(std::string_view text, Time now) {
  std::string lower = lowercase(trimmed(text));
  if (lower.starts_with("now+")) return now + parse_duration(lower.substr(4));
  for (const auto& [name, clock] : kNamedHours) {
    if (lower == name) return parse_future_time(clock, now);
  }
  const bool has_year_first = lower.size() > 4 && lower[4] == '-' && std::ranges::count(lower, '-') > 1;
  if (const std::optional<Time> time = has_year_first ? std::nullopt : month_first_time(lower, now)) return *time;
  return parse_future_time(text, now);
}

}  // namespace bursar
