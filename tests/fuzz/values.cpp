// What people type in a flag, a field or a cell.

#include <array>
#include <chrono>
#include <string>

#include "engine/kubernetes/objects/quantity.hpp"
#include "formats/durations.hpp"
#include "formats/numbers.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "server/access/addresses.hpp"
#include "server/jobs/patterns.hpp"
#include "server/notifications/address.hpp"
#include "targets.hpp"

namespace bursar {
namespace {

void fuzz_quantities(std::string_view text, DecimalMark mark) {
  try_reading([&] { return parse_number(text, mark); });
  try_reading([&] { return parse_size(text, 1, mark); });
  try_reading([&] { return parse_memory(text, mark); });
  when_read([&] { return parse_duration(text, mark); },
            [](Duration read) { require(parse_duration(format_duration(read)) == read, "a duration reads back"); });
  when_read([&] { return parse_cpus(text, mark); },
            [](int read) { require(parse_cpus(format_cpus(read)) == read, "CPUs read back"); });
  when_read([&] { return parse_share(text, mark); },
            [](Share read) { require(parse_share(format_share(read)) == read, "a share reads back"); });
}

void fuzz_times(std::string_view text) {
  constexpr Time kNow{std::chrono::days{20'000}};
  when_read([&] { return parse_time(text); },
            [](Time read) { require(parse_time(format_time(read)) == read, "a time reads back"); });
  try_reading([&] { return parse_future_time(text, kNow); });
  try_reading([&] { return parse_past_time(text, kNow); });
  try_reading([&] { return parse_slurm_time(text); });
}

void fuzz_text(std::string_view text) {
  require(is_valid_utf8(valid_utf8(text)), "mended text is UTF-8");
  check_message(in_quotes(text));
  require(display_width(text) <= 4 * text.size(), "a byte takes no more columns than its escape");
}

}  // namespace

void fuzz_values(std::string_view text) {
  for (const DecimalMark mark : std::array{DecimalMark::likely_point, DecimalMark::comma}) fuzz_quantities(text, mark);
  fuzz_times(text);
  fuzz_text(text);
  try_reading([&] { return parse_integer(text); });
  try_reading([&] { return parse_flag(text); });
  try_reading([&] { return parse_listen_address(text); });
  try_reading([&] { return Subnet::parse(text); });
  when_read([&] { return parse_signal(text); },
            [](int read) { require(parse_signal(format_signal(read)) == read, "a signal reads back"); });
  when_read([&] { return parse_array(text, 100); },
            [](const ArrayShape& read) {
              require(!read.indices.empty() && read.indices.size() <= 100, "an array is within its limit");
            });
  expand_pattern(text, Job{});
  require(kube::quantity_in(text, kube::Unit::milli, kube::Round::up).value_or(0) >= 0, "no quantity is negative");
  if (const auto address = WebhookAddress::parse(text)) require(address->covers(*address), "an address covers itself");
}

}  // namespace bursar
