#include "formats/durations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kSecondMs = 1000;
constexpr std::int64_t kMinuteMs = 60 * kSecondMs;
constexpr std::int64_t kHourMs = 60 * kMinuteMs;
constexpr std::int64_t kDayMs = 24 * kHourMs;

struct TimeUnit {
  std::int64_t milliseconds;
  std::array<std::string_view, 5> names;  // The first is the one printed.
};

constexpr auto kTimeUnits = std::to_array<TimeUnit>({
    {7 * kDayMs, {"w", "wk", "wks", "week", "weeks"}},
    {kDayMs, {"d", "day", "days"}},
    {kHourMs, {"h", "hr", "hrs", "hour", "hours"}},
    {kMinuteMs, {"m", "min", "mins", "minute", "minutes"}},
    {kSecondMs, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
});

// Milliseconds, wide enough that no text overflows them.
using Span = std::optional<Wide>;

Span times_unit(std::string_view number, std::int64_t unit, DecimalMark mark) {
  const auto millionths = millionths_in(number, mark);
  if (!millionths || *millionths < 0) return std::nullopt;
  return (*millionths * unit + kMillion / 2) / kMillion;
}

// "H", "H:M" or "H:M:S" when `unit` is an hour; "M" or "M:S" when it is a minute.
Span clock_span(std::string_view text, std::int64_t unit, bool carry_allowed) {
  Wide total = 0;
  bool first = true;
  for (const std::string_view part : split(text, ':')) {
    const bool decimals = unit == kSecondMs && !part.empty() && is_digit(part.front());
    if (unit < kSecondMs || (!all_digits(part) && !decimals)) return std::nullopt;
    const Span span = times_unit(part, unit, part.contains(',') ? DecimalMark::comma : DecimalMark::point);
    if (!span || (!first && !carry_allowed && *span >= Wide{60} * unit)) return std::nullopt;
    total += *span;
    unit /= 60;
    first = false;
  }
  return total;
}

Span days_and_clock(std::string_view text, bool carry_allowed) {
  const std::size_t dash = text.find('-');
  const auto days = digits_in(text.substr(0, dash));
  const Span clock = clock_span(text.substr(dash + 1), kHourMs, carry_allowed);
  if (!days || !clock) return std::nullopt;
  return Wide{*days} * kDayMs + *clock;
}

// Numbers with units, largest first, and perhaps a clock at the end.
Span units_span(std::string_view text, DecimalMark mark) {
  Wide total = 0;
  const auto* smaller = kTimeUnits.begin();
  while (!text.empty()) {
    const auto number = static_cast<std::size_t>(std::ranges::find_if(text, is_letter) - text.begin());
    if (number == text.size()) {
      const bool after_days = smaller != kTimeUnits.begin() && std::prev(smaller)->milliseconds >= kDayMs;
      const Span clock = after_days && text.contains(':') ? clock_span(text, kHourMs, false) : std::nullopt;
      return clock ? Span{total + *clock} : std::nullopt;
    }
    const std::string_view rest = text.substr(number);
    const std::string_view name{rest.begin(), std::ranges::find_if_not(rest, is_letter)};
    const auto* unit = std::find_if(smaller, kTimeUnits.end(), [&](const TimeUnit& each) {
      return std::ranges::find(each.names, name) != each.names.end();
    });
    if (unit == kTimeUnits.end()) return std::nullopt;
    const Span span = times_unit(text.substr(0, number), unit->milliseconds, mark);
    if (!span) return std::nullopt;
    total += *span;
    smaller = std::next(unit);
    text = rest.substr(name.size());
    text = trimmed(text.starts_with(", ") ? text.substr(1) : text);
  }
  return total;
}

// ISO 8601, less its years and months, which have no fixed length.
Span iso_span(std::string text, DecimalMark mark) {
  const std::size_t time = text.find('t');
  if (text.find('m') < time) return std::nullopt;
  if (time != std::string::npos) text.erase(time, 1);
  return text.size() > 1 ? units_span(std::string_view{text}.substr(1), mark) : std::nullopt;
}

Span span_in(const std::string& text, DecimalMark mark) {
  if (text.empty()) return std::nullopt;
  if (text.starts_with('p')) return iso_span(text, mark);
  if (const Span seconds = times_unit(text, kSecondMs, mark)) return seconds;
  if (std::ranges::any_of(text, is_letter)) return units_span(text, mark);
  if (text.contains('-')) return days_and_clock(text, false);
  const auto colons = std::ranges::count(text, ':');
  if (colons == 1 && clock_span(text, kHourMs, false)) {
    throw InputError(fmt::format("'{0}' could be hours or minutes; write {0}:00 or 0:{0}, or units as in 1h30m", text));
  }
  return colons == 2 ? clock_span(text, kHourMs, false) : std::nullopt;
}

Duration within_reason(Wide milliseconds, std::string_view text) {
  if (milliseconds > kLongestDuration.count()) {
    throw InputError(fmt::format("{} is over 100 years; give a shorter duration", in_quotes(text)));
  }
  return Duration{static_cast<std::int64_t>(milliseconds)};
}

}  // namespace

Duration parse_duration(std::string_view text, DecimalMark mark) {
  if (const auto seconds = digits_in(text)) return within_reason(Wide{*seconds} * kSecondMs, text);
  const Span span = span_in(lowercase(trimmed(text)), mark);
  if (span) return within_reason(*span, text);
  if (trimmed(text).starts_with('-')) {
    throw InputError(fmt::format("{} is negative; give a duration such as 90s or 4h", in_quotes(text)));
  }
  throw InputError(fmt::format("{} is not a duration; write one such as 90s, 15m, 1h30m or 2d", in_quotes(text)));
}

Duration parse_period(std::string_view text) {
  if (const auto number = millionths_in(trimmed(text), DecimalMark::likely_point); number && *number > 0) {
    throw InputError(fmt::format("'{0}' has no unit; write {0}d, {0}h, {0}m or {0}s", terminal_safe(trimmed(text))));
  }
  refuse_months_or_minutes(text);
  return parse_duration(text);
}

void refuse_months_or_minutes(std::string_view text) {
  text = trimmed(text);
  if (!text.ends_with('M') || !millionths_in(trimmed(text.substr(0, text.size() - 1)), DecimalMark::likely_point))
    return;
  throw InputError(fmt::format("{} could be months or minutes; write days, as in 180d, or min", in_quotes(text)));
}

std::optional<Duration> parse_slurm_time(std::string_view text) {
  const std::string time = lowercase(trimmed(text));
  if (time == "unlimited" || time == "infinite" || time == "-1") return std::nullopt;
  const std::int64_t first_unit = std::ranges::count(time, ':') == 2 ? kHourMs : kMinuteMs;
  const Span span = time.contains('-') ? days_and_clock(time, true) : clock_span(time, first_unit, true);
  if (!span) {
    throw InputError(fmt::format("{} is not a Slurm time; write minutes, h:mm:ss or d-hh:mm:ss", in_quotes(text)));
  }
  return within_reason(*span, text);
}

std::string format_duration(Duration duration) {
  if (duration == Duration::zero()) return "0s";
  std::string text = duration < Duration::zero() ? "-" : "";
  std::int64_t left = std::chrono::abs(duration).count();
  for (const TimeUnit& unit : std::span{kTimeUnits}.subspan(1)) {
    if (left >= unit.milliseconds) text += fmt::format("{}{}", left / unit.milliseconds, unit.names.front());
    left %= unit.milliseconds;
  }
  return text;
}

std::string format_rough_duration(Duration duration) {
  const std::int64_t length = std::chrono::abs(duration).count();
  std::int64_t step = kSecondMs;
  if (length >= kHourMs) step = kMinuteMs;
  if (length >= kDayMs) step = kHourMs;
  const Duration rough{(length + step / 2) / step * step};
  return format_duration(duration < Duration::zero() ? -rough : rough);
}

}  // namespace bursar
