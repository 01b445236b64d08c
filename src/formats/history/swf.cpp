// The Standard Workload Format of the Parallel Workloads Archive: 18 numbers to a line, and -1 for unknown.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "formats/history/readers.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

struct SwfRow {
  static constexpr std::size_t kFields = 18;
  static constexpr std::int64_t kCancelled = 5;

  std::array<std::int64_t, kFields> numbers{};

  [[nodiscard]] std::optional<std::int64_t> field(std::size_t from_one) const {
    const std::int64_t number = numbers.at(from_one - 1);
    return number < 0 ? std::nullopt : std::optional{number};
  }
  [[nodiscard]] std::string named(std::string_view kind, std::size_t from_one) const {
    return field(from_one) ? fmt::format("{}{}", kind, *field(from_one)) : std::string{};
  }
};

// Grid logs add fields of their own after these.
std::optional<SwfRow> swf_row_in(std::string_view line) {
  constexpr double kLargest = 1e12;
  SwfRow row;
  for (std::int64_t& number : row.numbers) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line.remove_prefix(word.size());
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size() || std::isnan(value)) return std::nullopt;
    number = std::llround(std::clamp(value, -1.0, kLargest));
  }
  return row;
}

void read_swf_comment(std::string_view comment, DeclaredSize& size) {
  const std::vector<std::string> words = split_list(comment, ";: \t");
  if (words.size() < 2) return;
  if (words[0] == "MaxProcs") size.gpus = digits_in(words[1]).value_or(0);
  if (words[0] == "MaxNodes") size.nodes = digits_in(words[1]).value_or(0);
}

void add_swf_row(const SwfRow& row, std::size_t line, History& history) {
  const auto submit = row.field(2);
  const auto wait = row.field(3);
  const auto runtime = row.field(4);
  const auto status = row.field(11);
  // 2 to 4 are the parts of a job that was swapped out, which has a line for the whole as well.
  if (status >= 2 && status < SwfRow::kCancelled) {
    history.leave_out(LeftOut::step, line);
    return;
  }
  if (status == SwfRow::kCancelled && runtime.value_or(0) == 0) {
    history.leave_out(LeftOut::never_ran, line);
    return;
  }
  const std::string user = row.named("user", 12);
  const std::string group = row.named("group", 13);
  const std::string queue = row.named("", 15);
  const auto processors = row.field(5) > 0 ? row.field(5) : row.field(8);
  history.add({.id = row.named("", 1),
               .user = user,
               .account = group,
               .queues = {queue},
               .submit = submit,
               .start = submit && wait ? std::optional{*submit + *wait} : std::nullopt,
               .elapsed = runtime,
               .time_limit = row.field(9).value_or(0),
               .gpus = processors > 0 ? processors : std::nullopt},
              line);
}

}  // namespace

void read_swf(TextSource source, History& history) {
  history.assume("Each processor is one GPU, and each group is a budget.");
  std::string_view line;
  for (std::size_t number = 1; source.next_line(line); ++number) {
    line = trimmed(line);
    if (line.empty() || line.starts_with(';') || line.starts_with('#')) {
      read_swf_comment(line, history.declared);
    } else if (const std::optional<SwfRow> row = swf_row_in(line)) {
      add_swf_row(*row, number, history);
    } else {
      history.leave_out(LeftOut::unreadable, number, "it is not 18 numbers with spaces between them");
    }
  }
  if (history.declared.gpus == 0) history.declared.gpus = history.declared.nodes;
}

}  // namespace bursar::history
