#include "engine/slurm/marks.hpp"

#include <fmt/format.h>

#include <vector>

#include "engine/slurm/notation.hpp"
#include "formats/durations.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kMarksOpening = "bursar{";

void read_mark(Marks& marks, std::string_view name, std::string_view value) {
  if (name == "min") marks.min_minutes = count_in(value);
  if (name == "exclude") marks.excluded_nodes = value;
  if (name == "signal") marks.signal = value;
  if (name == "percpu") marks.memory_per_cpu = true;
  if (name == "waived") marks.time_waived = true;
  if (name == "queues") marks.queues = value;
  if (name == "own") marks.own_minutes = count_in(value);
  if (name == "given") marks.given_minutes = count_in(value);
  if (name == "run") marks.run = value;
  if (name == "restarts") marks.restarts = count_in(value);
  if (name == "moved") marks.moved = value;
  if (name == "stop") marks.stop_at = Time{std::chrono::seconds{digits_in(value).value_or(0)}};
  if (name == "requeue") marks.requeue = true;
  if (name == "timeout") marks.timeout = true;
  if (name == "once") marks.once = true;
  if (name == "overtime") marks.overtime_minutes = count_in(value);
  if (name == "dependency") marks.dependency = value;
}

}  // namespace

Marks read_marks(std::string_view admin_comment) {
  const auto open = admin_comment.rfind(kMarksOpening);
  const auto close = admin_comment.find('}', open);
  if (close == std::string_view::npos) return {.site_text = std::string{admin_comment}};

  Marks marks{.site_text = std::string{trimmed(admin_comment.substr(0, open))}};
  marks.site_text += admin_comment.substr(close + 1);
  const auto first = open + kMarksOpening.size();
  for (const auto mark : split(admin_comment.substr(first, close - first), ';')) {
    const auto equals = mark.find('=');
    read_mark(marks, mark.substr(0, equals), equals == std::string_view::npos ? "" : mark.substr(equals + 1));
  }
  return marks;
}

std::string admin_comment_with(const Marks& marks) {
  std::vector<std::string> entries;
  if (marks.min_minutes) entries.push_back(fmt::format("min={}", *marks.min_minutes));
  if (!marks.excluded_nodes.empty()) entries.push_back("exclude=" + marks.excluded_nodes);
  if (!marks.signal.empty()) entries.push_back("signal=" + marks.signal);
  if (marks.memory_per_cpu) entries.emplace_back("percpu");
  if (marks.time_waived) entries.emplace_back("waived");
  if (!marks.queues.empty()) entries.push_back("queues=" + marks.queues);
  if (marks.own_minutes) entries.push_back(fmt::format("own={}", *marks.own_minutes));
  if (marks.given_minutes) entries.push_back(fmt::format("given={}", *marks.given_minutes));
  if (!marks.run.empty()) entries.push_back("run=" + marks.run);
  if (marks.restarts) entries.push_back(fmt::format("restarts={}", *marks.restarts));
  if (marks.moved) entries.push_back("moved=" + *marks.moved);
  if (marks.stop_at) entries.push_back(fmt::format("stop={}", whole_seconds(marks.stop_at->time_since_epoch())));
  if (marks.requeue) entries.emplace_back("requeue");
  if (marks.timeout) entries.emplace_back("timeout");
  if (marks.once) entries.emplace_back("once");
  if (marks.overtime_minutes > 0) entries.push_back(fmt::format("overtime={}", marks.overtime_minutes));
  if (!marks.dependency.empty()) entries.push_back("dependency=" + marks.dependency);
  if (entries.empty()) return marks.site_text;
  return fmt::format("{}{}{}{}}}", marks.site_text, marks.site_text.empty() ? "" : " ", kMarksOpening,
                     fmt::join(entries, ";"));
}

}  // namespace bursar
