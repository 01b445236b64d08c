#include "formats/times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>
#include <vector>

#include "formats/durations.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

namespace chrono = std::chrono;
using LocalTime = chrono::local_time<Duration>;

constexpr auto kMonths =
    std::to_array<std::string_view>({"January", "February", "March", "April", "May", "June", "July", "August",
                                     "September", "October", "November", "December"});
constexpr auto kWeekdays =
    std::to_array<std::string_view>({"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"});

// The place of the name that `word` spells or shortens.
std::optional<unsigned> place_among(std::span<const std::string_view> names, std::string_view word) {
  for (unsigned place = 0; place < names.size() && word.size() >= 3; ++place) {
    if (same_ignoring_case(names[place].substr(0, word.size()), word)) return place;
  }
  return std::nullopt;
}

std::string_view take_while(std::string_view& text, bool (*wanted)(char)) {
  const std::string_view taken{text.begin(), std::ranges::find_if_not(text, wanted)};
  text.remove_prefix(taken.size());
  return taken;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trimmed(text.substr(prefix.size()));
  return true;
}

std::optional<int> take_number(std::string_view& text, int most) {
  const auto number = digits_in(take_while(text, is_digit));
  return number && *number <= most ? std::optional{static_cast<int>(*number)} : std::nullopt;
}

// 18:00, 18:00:05.250 or 6:00 pm, in lower case.
std::optional<Duration> take_time_of_day(std::string_view& text) {
  auto hour = take_number(text, 24);
  const auto minute = take_prefix(text, ":") ? take_number(text, 59) : std::nullopt;
  const auto second = take_prefix(text, ":") ? take_number(text, 60) : 0;
  if (!hour || !minute || !second) return std::nullopt;
  Duration fraction{};
  if (take_prefix(text, ".") || take_prefix(text, ",")) {
    fraction = Duration{digits_in(fmt::format("{:0<3.3}", take_while(text, is_digit))).value_or(0)};
  }
  text = trimmed(text);
  const bool afternoon = take_prefix(text, "pm") || take_prefix(text, "p.m.");
  if (afternoon || take_prefix(text, "am") || take_prefix(text, "a.m.")) {
    if (*hour == 0 || *hour > 12) return std::nullopt;
    hour = *hour % 12 + (afternoon ? 12 : 0);
  }
  const Duration time = chrono::hours{*hour} + chrono::minutes{*minute} + chrono::seconds{*second} + fraction;
  return time <= chrono::days{1} ? std::optional{time} : std::nullopt;
}

std::optional<Duration> take_utc_offset(std::string_view& text) {
  const bool utc = take_prefix(text, "z") || take_prefix(text, "utc") || take_prefix(text, "gmt");
  if (!text.starts_with('+') && !text.starts_with('-')) return utc ? std::optional{Duration{}} : std::nullopt;
  std::string_view rest = text.substr(1);
  const bool compact = all_digits(rest.substr(0, 4)) && rest.size() >= 4;
  const auto first = take_number(rest, compact ? 1459 : 14);
  const auto minutes = take_prefix(rest, ":") ? take_number(rest, 59) : 0;
  if (!first || !minutes) return std::nullopt;
  const chrono::minutes offset{compact ? (*first / 100 * 60) + (*first % 100) : (*first * 60) + *minutes};
  const bool west = text.starts_with('-');
  text = trimmed(rest);
  return west ? -offset : offset;
}

struct DateParts {
  std::vector<std::string_view> numbers;
  std::optional<unsigned> month_name;  // From 0.
  bool dotted = false;
};

std::optional<DateParts> parts_of_date(std::string_view text) {
  DateParts parts{.dotted = text.contains('.')};
  while (!text.empty()) {
    if (is_digit(text.front())) {
      parts.numbers.push_back(take_while(text, is_digit));
    } else if (is_letter(text.front())) {
      const std::string_view word = take_while(text, is_letter);
      const bool filler = word == "t" || word == "at" || word == "st" || word == "nd" || word == "rd" || word == "th";
      if (filler || place_among(kWeekdays, word)) continue;
      const auto month = place_among(kMonths, word);
      if (!month || parts.month_name) return std::nullopt;
      parts.month_name = month;
    } else if (std::string_view{" ,./-_"}.contains(text.front())) {
      text.remove_prefix(1);
    } else {
      return std::nullopt;
    }
  }
  if (!parts.month_name && parts.numbers.size() == 1 && parts.numbers[0].size() == 8) {
    const std::string_view all = parts.numbers[0];
    parts.numbers = {all.substr(0, 4), all.substr(4, 2), all.substr(6)};
  }
  const auto too_long = [](std::string_view number) { return number.size() > 4; };
  if (parts.numbers.size() != (parts.month_name ? 2 : 3) || std::ranges::any_of(parts.numbers, too_long)) return {};
  return parts;
}

unsigned value_of(std::string_view digits) { return static_cast<unsigned>(digits_in(digits).value_or(0)); }

DateOrder order_of(const DateParts& parts) {
  if (parts.month_name || parts.numbers[0].size() == 4) return DateOrder::unknown;
  if (value_of(parts.numbers[0]) > 12) return DateOrder::day_first;
  if (value_of(parts.numbers[1]) > 12) return DateOrder::month_first;
  return DateOrder::unknown;
}

chrono::year_month_day date_of(const DateParts& parts, DateOrder order, std::string_view text) {
  const bool year_first = parts.numbers[0].size() == 4;
  const std::string_view year_digits = year_first ? parts.numbers.front() : parts.numbers.back();
  const chrono::year year{static_cast<int>(value_of(year_digits)) + (year_digits.size() <= 2 ? 2000 : 0)};
  const unsigned first = value_of(parts.numbers[year_first ? 1 : 0]);
  if (parts.month_name) return year / chrono::month{*parts.month_name + 1} / chrono::day{std::min(first, 99U)};

  const unsigned second = value_of(parts.numbers[year_first ? 2 : 1]);
  if (year_first) order = DateOrder::month_first;
  if (order == DateOrder::unknown) order = order_of(parts);
  if (order == DateOrder::unknown && !parts.dotted && first != second) {
    throw InputError(
        fmt::format("{} could be day/month or month/day; write it as {}-MM-DD", in_quotes(text), int{year}));
  }
  const auto [month, day] = order == DateOrder::month_first ? std::pair{first, second} : std::pair{second, first};
  return year / chrono::month{std::min(month, 99U)} / chrono::day{std::min(day, 99U)};
}

// Where the time of day begins: at the number before the first colon.
std::size_t start_of_clock(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon == 0) return text.size();
  return text.find_last_not_of("0123456789", colon - 1) + 1;
}

LocalTime to_local(Time time) {
  const std::time_t seconds = chrono::floor<chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return LocalTime{time.time_since_epoch() + chrono::seconds{parts.tm_gmtoff}};
}

Time from_local(LocalTime clock) {
  const Time as_utc{clock.time_since_epoch()};
  const auto offset_at = [](Time time) { return to_local(time).time_since_epoch() - time.time_since_epoch(); };
  return as_utc - offset_at(as_utc - offset_at(as_utc));
}

Time absolute(const WrittenTime& written) {
  return written.utc_offset ? Time{written.clock.time_since_epoch() - *written.utc_offset} : from_local(written.clock);
}

// How many days from today `word` is; `direction` is 1 to look ahead and -1 to look back.
std::optional<chrono::days> days_away(std::string_view word, chrono::local_days today, int direction) {
  if (word == "today") return chrono::days{0};
  if (word == "tomorrow") return chrono::days{1};
  if (word == "yesterday") return chrono::days{-1};
  const auto place = place_among(kWeekdays, word);
  if (!place) return std::nullopt;
  const chrono::days ahead = chrono::weekday{*place} - chrono::weekday{today};
  if (direction < 0) return ahead - chrono::weeks{1};
  return ahead == chrono::days{0} ? chrono::weeks{1} : ahead;
}

std::optional<Time> day_and_clock(std::string_view text, Time now, int direction) {
  const auto today = chrono::floor<chrono::days>(to_local(now));
  const std::string_view word = take_while(text, is_letter);
  const auto away = days_away(word, today, direction);
  text = trimmed(text);
  if (word.empty() ? text.empty() : !away) return std::nullopt;
  const auto clock = text.empty() ? Duration{} : take_time_of_day(text);
  if (!clock || !text.empty()) return std::nullopt;
  const Time time = from_local(today + away.value_or(chrono::days{0}) + *clock);
  const bool wrong_side = !away && (direction > 0 ? time <= now : time > now);
  return wrong_side ? from_local(today + chrono::days{direction} + *clock) : time;
}

Time time_from(std::string_view text, Time now, int direction) {
  const std::string lower = lowercase(trimmed(text));
  if (lower == "now") return now;
  if (const auto time = day_and_clock(lower, now, direction)) return *time;
  if (const auto written = written_time_in(text)) return absolute(*written);
  std::string_view span = lower;
  for (const std::string_view prefix : {"now", "in ", direction > 0 ? "+" : "-"}) take_prefix(span, prefix);
  if (direction < 0 && span.ends_with(" ago")) span.remove_suffix(4);
  try {
    if (std::ranges::any_of(span, is_letter)) return now + direction * parse_duration(span);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the message below names every form.
  }
  throw InputError(fmt::format("{} is not a time; write one such as 2026-03-04, 18:00, friday or 3d", in_quotes(text)));
}

std::string spelled(LocalTime clock, char between) {
  const auto day = chrono::floor<chrono::days>(clock);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss time{clock - day};
  return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, between, time.hours().count(), time.minutes().count(),
                     time.seconds().count());
}

}  // namespace

std::optional<WrittenTime> written_time_in(std::string_view text, DateOrder order) {
  const std::string lower = lowercase(trimmed(text));
  std::string date = lower.substr(0, start_of_clock(lower));
  std::string_view rest = std::string_view{lower}.substr(date.size());
  WrittenTime written{.has_time_of_day = !rest.empty()};
  const auto clock = rest.empty() ? Duration{} : take_time_of_day(rest);
  written.utc_offset = take_utc_offset(rest);
  // date(1) puts the year last.
  if (rest.size() == 4 && all_digits(rest)) date += std::exchange(rest, {});
  const auto parts = parts_of_date(date);
  if (!parts || !clock || !rest.empty()) return std::nullopt;

  const chrono::year_month_day day = date_of(*parts, order, text);
  if (!day.ok() || day.year() < chrono::year{1900} || day.year() > chrono::year{2200}) {
    throw InputError(fmt::format("{} is not in the calendar; write a date such as 2026-03-04", in_quotes(text)));
  }
  written.clock = chrono::local_days{day} + *clock;
  return written;
}

DateOrder order_shown_by(std::string_view text) {
  const std::string date = lowercase(text.substr(0, start_of_clock(text)));
  const auto parts = parts_of_date(date);
  return parts ? order_of(*parts) : DateOrder::unknown;
}

Time parse_time(std::string_view text) {
  if (const auto written = written_time_in(text)) return absolute(*written);
  throw InputError(fmt::format("{} is not a time; write one such as 2026-03-04T18:00:00Z", in_quotes(text)));
}

Time parse_future_time(std::string_view text, Time now) { return time_from(text, now, 1); }

Time parse_past_time(std::string_view text, Time now) { return time_from(text, now, -1); }

std::string format_time(Time time) {
  const auto milliseconds = (time - chrono::floor<chrono::seconds>(time)).count();
  const std::string text = spelled(LocalTime{time.time_since_epoch()}, 'T');
  return milliseconds == 0 ? text + 'Z' : fmt::format("{}.{:03}Z", text, milliseconds);
}

std::string format_local_time(Time time) { return spelled(to_local(time), ' '); }

std::string format_time_near(Time time, Time now) {
  const LocalTime clock = to_local(time);
  const std::string full = spelled(clock, ' ');
  const std::string_view time_of_day = std::string_view{full}.substr(full.find(' ') + 1);
  const auto day = chrono::floor<chrono::days>(clock);
  if (day == chrono::floor<chrono::days>(to_local(now))) return std::string{time_of_day};
  if (chrono::abs(time - now) > chrono::days{180}) return full.substr(0, full.size() - 3);
  const chrono::year_month_day date{day};
  return fmt::format("{:.3} {} {:.5}", kMonths.at(unsigned{date.month()} - 1), unsigned{date.day()}, time_of_day);
}

}  // namespace bursar
