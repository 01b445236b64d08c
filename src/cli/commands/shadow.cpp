#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kDifferencesShown = 10;

std::vector<std::string> compared_cells(std::string name, const JsonFields& compared) {
  const JsonFields actual = compared.required(&JsonFields::object, "actual");
  const JsonFields simulated = compared.required(&JsonFields::object, "bursar");
  const auto waits = [&](std::string_view field) -> std::string {
    if (!actual.has(field)) return "-";
    return fmt::format("{} -> {}", format_rough_duration(actual.required(&JsonFields::duration, field)),
                       format_rough_duration(simulated.required(&JsonFields::duration, field)));
  };
  const auto hours = [](const JsonFields& side) {
    return format_gpu_hours(side.required(&JsonFields::number, "gpu_seconds"));
  };
  return {std::move(name),
          with_thousands(compared.required_integer("jobs")),
          waits("wait_p50_seconds"),
          waits("wait_p90_seconds"),
          fmt::format("{} -> {}", hours(actual), hours(simulated)),
          with_thousands(simulated.required_integer("preemptions"))};
}

std::string comparison_text(const JsonFields& comparison) {
  std::vector<Column> columns{{"BUDGET"}};
  for (const char* title : {"JOBS", "WAIT P50", "WAIT P90", "GPU-HOURS", "PREEMPTED"}) {
    columns.push_back({title, Align::right});
  }
  Table table{std::move(columns)};
  for (const JsonFields& budget : comparison.objects("budgets")) {
    table.add(compared_cells(budget.required_text("budget"), budget));
  }
  if (table.empty()) return "No job has been seen yet.\n";
  table.add(compared_cells("(all)", comparison.required(&JsonFields::object, "total")));
  const Duration period = comparison.required(&JsonFields::time, "to") - comparison.required(&JsonFields::time, "from");
  std::string text = fmt::format("The last {}, as it really went -> as simulated under bursar:\n\n{}",
                                 format_rough_duration(period), table.text());
  if (const auto guessed = static_cast<std::size_t>(comparison.required_integer("guessed_jobs")); guessed > 0) {
    text +=
        fmt::format("\nThe length of {} was guessed, for being live or never having run.\n", counted(guessed, "job"));
  }
  return text;
}

std::string shadow_text(const JsonFields& answer) {
  std::string latest;
  for (const JsonFields& difference : answer.objects("differences")) {
    latest += fmt::format("  {}\n", terminal_safe(difference.required_text("text")));
  }
  return comparison_text(answer.required(&JsonFields::object, "comparison")) +
         (latest.empty() ? "" : "\nThe latest decisions that differed:\n" + latest);
}

int print_shadow(const Arguments& arguments) {
  std::string target = "/v1/comparison";
  if (const auto period = arguments.value("last")) {
    add_query(target, "period_seconds",
              std::to_string(whole_seconds(about("--last", [&] { return parse_period(*period); }))));
  }
  const auto limit = static_cast<std::size_t>(arguments.integer("limit", 1, INT32_MAX).value_or(kDifferencesShown));
  const Client client{arguments};
  json::object answer;
  answer["comparison"] = client.get(target);
  answer["differences"] = client.list("/v1/differences", limit);
  print_answer(arguments, answer, shadow_text);
  return 0;
}

}  // namespace

Command shadow_command() {
  return {
      .name = "shadow",
      .summary = "Show what bursar would have done differently on a cluster that it only watches",
      .details =
          "For the clusters that are in shadow mode. The jobs that the server has seen there are replayed under "
          "bursar, and each "
          "budget's waits and GPU time are set beside the real ones. Then come the latest moments at which bursar "
          "would have started or stopped a job, and the cluster's own scheduler did not.",
      .options = {{.name = "last", .value = "DURATION", .help = "The period to replay (default: the window)"},
                  {.name = "limit", .value = "N", .help = "How many decisions to list (default: 10)"}},
      .examples = {"bursar shadow", "bursar shadow --last 1d --limit 50"},
      .json = true,
      .run = print_shadow,
  };
}

}  // namespace bursar
