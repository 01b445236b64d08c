#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cli/framework/output.hpp"
#include "cli/server_commands/progress_line.hpp"
#include "cli/server_commands/score_table.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/durations.hpp"
#include "formats/output_file.hpp"
#include "formats/settings_file.hpp"
#include "formats/text.hpp"
#include "pages/report_page.hpp"
#include "sim/files/read_scenario.hpp"
#include "sim/files/scored_period.hpp"
#include "sim/files/write_schedule.hpp"
#include "sim/unsaved_jobs.hpp"

namespace bursar {
namespace {

std::vector<Policy> policies_asked_for(const Arguments& arguments) {
  std::vector<Policy> policies;
  for (const std::string& names : arguments.values("policy")) {
    for (const std::string_view name : split(names, ',')) {
      if (name == "all") return {kPolicies.begin(), kPolicies.end()};
      const auto policy = policy_named(lowercase(trimmed(name)));
      if (!policy) {
        throw InputError(fmt::format(
            "--policy: there is no policy {}; name bursar, fairshare, priority, quota or slurm", in_quotes(name)));
      }
      if (std::ranges::count(policies, *policy) == 0) policies.push_back(*policy);
    }
  }
  return policies.empty() ? std::vector{Policy::bursar} : policies;
}

std::vector<Settings> settings_to_compare(const Arguments& arguments) {
  const auto file = arguments.value("config");
  const YamlSection section = file ? YamlSection::read_file(*file).section("policy") : YamlSection{};
  if (file && section.empty()) print_note(fmt::format("{} has no policy section, so the defaults hold", *file));
  Settings settings = read_settings(section);
  section.refuse_unknown_keys();
  std::vector<Settings> all;
  for (const Policy policy : policies_asked_for(arguments)) all.push_back(with_policy(settings, policy));
  return all;
}

std::optional<Time> time_asked_for(const Arguments& arguments, std::string_view option) {
  const auto text = arguments.value(option);
  if (!text) return std::nullopt;
  return Time{std::chrono::ceil<std::chrono::seconds>(
      about(fmt::format("--{}", option), [&] { return parse_duration(*text); }))};
}

std::string title_of_scenario(const std::filesystem::path& folder) {
  return (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().filename().string();
}

void report_refused_jobs(const Scenario& scenario, const Schedule& schedule, std::string_view under) {
  constexpr std::size_t kMostNamed = 3;
  for (const RefusedJob& job : std::span{schedule.refused}.first(std::min(schedule.refused.size(), kMostNamed))) {
    const std::string& name = scenario.jobs[static_cast<std::size_t>(std::to_underlying(job.job))].name;
    print_note(fmt::format("{}job {} was refused: {}", under, in_quotes(name), job.reason));
  }
  if (schedule.refused.size() > kMostNamed) {
    print_note(fmt::format("{}{} were refused in all, and count in no figure; refused.csv lists them", under,
                           counted(schedule.refused.size(), "job")));
  }
}

std::string scenario_in_words(const Scenario& scenario, std::string_view title, ScoredPeriod period) {
  std::size_t gpus = 0;
  for (const NodeSpec& node : scenario.nodes) gpus += static_cast<std::size_t>(node.resources.gpus);
  return fmt::format("{}: {} on {}, simulated for {} and scored from {}", terminal_safe(title),
                     counted(scenario.jobs.size(), "job"), counted(gpus, "GPU"),
                     format_duration(period.until.time_since_epoch()),
                     period.warmup == Time{} ? "the start" : format_duration(period.warmup.time_since_epoch()));
}

// An earlier simulation may have had other policies, or only one.
void remove_earlier_schedules(const std::filesystem::path& out) {
  remove_schedule(out);
  for (const Policy policy : kPolicies) {
    const std::filesystem::path folder = out / name_of(policy);
    std::error_code not_empty;
    if (!std::filesystem::is_directory(folder, not_empty)) continue;
    remove_schedule(folder);
    if (!std::filesystem::is_symlink(folder, not_empty)) std::filesystem::remove(folder, not_empty);
  }
}

Schedule simulate_with_progress(const Scenario& scenario, const Settings& settings, Time until, std::string_view name) {
  ProgressLine progress;
  Schedule schedule = simulate(scenario, settings, until, [&](Time reached) {
    progress.show(fmt::format("{}: {} of {}", name, format_rough_duration(reached.time_since_epoch()),
                              format_rough_duration(until.time_since_epoch())));
  });
  progress.clear();
  return schedule;
}

// A comparison is only as good as the assumption that jobs save when they are told to, so it is also made without.
void add_result_without_saves(ReportPage& page, Scenario scenario, const Settings& settings, ScoredPeriod period) {
  const std::size_t changed = make_half_ignore_the_signal(scenario, period.until);
  if (changed == 0) return;
  const Schedule schedule = simulate_with_progress(scenario, settings, period.until, "with fewer saves");
  page.set_without_saves(changed, score(scenario, schedule, period.warmup));
}

}  // namespace

int run_simulate(const Arguments& arguments) {
  const std::vector<Settings> compared = settings_to_compare(arguments);
  const auto until = time_asked_for(arguments, "until");
  const auto warmup = time_asked_for(arguments, "warmup");
  Scenario scenario = read_scenario(arguments.at("SCENARIO"));
  scenario.hides_saves = arguments.has("hide-saves");
  const ScoredPeriod period = scored_period(scenario, compared, warmup, until);
  const std::string title = title_of_scenario(arguments.at("SCENARIO"));
  const std::filesystem::path out = arguments.value("out").value_or(title + "-schedule");

  OutputFile report{out / "report.html"};  // Opened first, so that a bad folder costs no simulation.
  ReportPage page{scenario, title, period.warmup, period.until};
  remove_earlier_schedules(out);
  ScoreTable table{period};
  std::optional<Waits> recorded;
  for (const Settings& settings : compared) {
    const std::string name{name_of(policy_of(settings))};
    const Schedule schedule = simulate_with_progress(scenario, settings, period.until, name);
    if (!recorded) recorded = recorded_waits(scenario, schedule, period.warmup);
    const Scores scores = score(scenario, schedule, period.warmup);
    write_schedule(compared.size() == 1 ? out : out / name, scenario, schedule, scores);
    report_refused_jobs(scenario, schedule, compared.size() == 1 ? "" : "under " + name + ", ");
    page.add(policy_of(settings), schedule, scores);
    table.add(policy_of(settings), scores);
  }
  table.set_recorded(recorded);
  page.set_recorded(recorded);
  const auto own = std::ranges::find(compared, Policy::bursar, policy_of);
  if (own != compared.end() && (recorded || compared.size() > 1))
    add_result_without_saves(page, scenario, *own, period);
  report.write(page.html());
  report.finish();

  if (arguments.has("json")) {
    print_json(table.as_json());
  } else {
    fmt::print("{}\n\n{}\nThe schedule is in {}; open {} for the charts.\n", scenario_in_words(scenario, title, period),
               table.text(), terminal_safe(out.string()), terminal_safe((out / "report.html").string()));
  }
  return 0;
}

}  // namespace bursar
