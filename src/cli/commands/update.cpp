#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

std::string updated_text(const JsonFields& job) {
  const Duration min_runtime = job.required(&JsonFields::duration, "min_runtime_seconds");
  return fmt::format("Job {}: budget {}, {}, priority {}{}.\n", job.required_integer("id"),
                     terminal_safe(job.required_text("budget")),
                     min_runtime == Duration{} ? "free" : "minimum runtime " + format_duration(min_runtime),
                     job.required_integer("priority"), job.flag("first") == true ? ", put first" : "");
}

int update_job(const Arguments& arguments) {
  const std::string target = job_target(job_ids(arguments).front());
  json::object changes;
  apply_job_options(arguments, changes);
  if (arguments.has("first") && arguments.has("no-first")) {
    throw InputError("--first and --no-first contradict each other: keep one");
  }
  if (arguments.has("first") || arguments.has("no-first")) changes["first"] = arguments.has("first");
  if (changes.empty())
    throw InputError("nothing to change: give an option such as --min-runtime, --priority or --budget");
  const json::value job = Client{arguments}.patch(target, changes);
  print_warnings(job.as_object());
  print_answer(arguments, job, updated_text);
  return 0;
}

std::vector<Option> update_options() {
  constexpr auto kChangeable =
      std::to_array<std::string_view>({"budget", "min-runtime", "debug", "free", "time-limit", "priority", "name"});
  std::vector<Option> options;
  for (Option& option : job_options()) {
    option.help = option.help.substr(0, option.help.find(" (default"));
    if (std::ranges::count(kChangeable, option.name) > 0) options.push_back(std::move(option));
  }
  options.push_back({.name = "first", .help = "Put it ahead of colleagues' jobs; for its budget's manager"});
  options.push_back({.name = "no-first", .help = "Undo --first"});
  return options;
}

}  // namespace

Command update_command() {
  return {
      .name = "update",
      .summary = "Change a queued job, which keeps its age",
      .operands = {job_operand()},
      .options = update_options(),
      .examples = {"bursar update 17 --min-runtime 30m", "bursar update 17 --first"},
      .json = true,
      .run = update_job,
  };
}

}  // namespace bursar
