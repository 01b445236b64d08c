#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "cli/framework/output.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "core/settings.hpp"
#include "formats/durations.hpp"
#include "formats/history/readers.hpp"
#include "formats/history/scenario_writer.hpp"
#include "formats/history/scontrol_nodes.hpp"
#include "formats/quantities.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

struct LeftOutWords {
  std::string_view key;
  std::string_view label;
};

constexpr std::array<LeftOutWords, history::kLeftOutReasons> kLeftOutWords{{{"steps", "steps of a job"},
                                                                            {"never_ran", "never ran"},
                                                                            {"no_time", "no usable time"},
                                                                            {"no_size", "no usable size"},
                                                                            {"unreadable", "unreadable"}}};

std::vector<std::string> comma_separated(const Arguments& arguments, std::string_view option) {
  std::vector<std::string> all;
  for (const std::string& list : arguments.values(option)) {
    for (std::string& item : split_list(list, ",")) all.push_back(std::move(item));
  }
  return all;
}

Duration term_of_replay(const Arguments& arguments, const std::string& option, Duration usual, Duration most) {
  const auto text = arguments.value(option);
  const Duration given = text ? about("--" + option, [&] { return parse_duration(*text); }) : usual;
  if (given > most) throw InputError{fmt::format("--{} is at most {}; lower it", option, format_duration(most))};
  return std::chrono::ceil<std::chrono::seconds>(given);
}

history::ReplayTerms replay_terms(const Arguments& arguments) {
  const Settings policy;
  history::ReplayTerms terms{
      .gpus_per_node = arguments.integer("gpus-per-node", 1, 1024),
      .min_runtime = term_of_replay(arguments, "min-runtime", policy.default_min_runtime, policy.max_min_runtime),
      .grace = term_of_replay(arguments, "grace", policy.default_grace, policy.max_grace),
      .restart = term_of_replay(arguments, "restart", std::chrono::minutes{1}, std::chrono::days{1})};
  if (arguments.has("nodes") && terms.gpus_per_node) {
    throw InputError{"--gpus-per-node is for inferred nodes; leave out it or --nodes"};
  }
  if (const auto file = arguments.value("nodes")) {
    terms.nodes = history::read_scontrol_nodes(TextSource::open(*file), arguments.has("cpus-as-gpus"));
  }
  if (const auto file = arguments.value("shares")) terms.shares = TextSource::open(*file);
  return terms;
}

void refuse_to_overwrite_input(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.at("out");
  std::error_code ignored;
  if (folder.empty() || (std::filesystem::exists(folder, ignored) && !std::filesystem::is_directory(folder, ignored))) {
    throw InputError{fmt::format("--out: {} is not a folder; name one, new or not", in_quotes(folder.string()))};
  }
  for (const std::string_view input : {"FILE", "shares", "nodes"}) {
    for (const std::string_view output : {"jobs.csv", "nodes.csv", "budgets.csv"}) {
      if (!std::filesystem::equivalent(arguments.value(input).value_or(""), folder / output, ignored)) continue;
      throw InputError{
          fmt::format("the scenario's {} would replace the file that is read; choose another --out", output)};
    }
  }
}

void read_history(const Arguments& arguments, history::History& past) {
  DateOrder order = DateOrder::unknown;
  if (const auto dates = arguments.value("dates"))
    order = dates == "day-first" ? DateOrder::day_first : DateOrder::month_first;
  // sacct is often run where it is imported, but a trace comes from elsewhere.
  const std::string zone = arguments.value("timezone").value_or(arguments.command == "import sacct" ? "" : "UTC");
  history::Timestamps timestamps{zone, order};
  TextSource source = TextSource::open(arguments.at("FILE"));
  if (arguments.command == "import swf") {
    history::read_swf(std::move(source), past);
  } else if (arguments.command == "import csv") {
    const history::TraceOptions options{.mapping = comma_separated(arguments, "map"),
                                        .fields = comma_separated(arguments, "fields"),
                                        .time_unit = arguments.value("time-unit").value_or("")};
    history::read_trace(std::move(source), options, timestamps, past);
  } else {
    const history::SacctOptions options{.fields = split_list(arguments.value("fields").value_or(""), ",| "),
                                        .delimiter = arguments.value("delimiter").value_or(""),
                                        .cpus_as_gpus = arguments.has("cpus-as-gpus")};
    history::read_sacct(std::move(source), options, timestamps, past);
  }
  timestamps.say_what_was_assumed(past);
}

void refuse_history_without_jobs(const std::string& file, const history::Counts& counts) {
  if (counts.kept > 0) return;
  const history::Tally& commonest = *std::ranges::max_element(
      counts.left_out, {}, [](const auto& tally) { return tally.first_fault.empty() ? 0 : tally.rows; });
  if (counts.rows > 0 && counts.left_out.at(std::to_underlying(history::LeftOut::step)).rows == counts.rows) {
    throw InputError{fmt::format(
        "{}: every row was taken for a step of a job, as an id such as 101.0 is; export the jobs' own rows, and keep "
        "a spreadsheet from adding a point to their ids",
        terminal_safe(file))};
  }
  if (commonest.first_fault.empty()) {
    throw InputError{fmt::format("{} has {}, and no job that ran; export a period with some", terminal_safe(file),
                                 counted(counts.rows, "row"))};
  }
  throw InputError{fmt::format("{}:{}: {}; no row can be used, so check the file's kind and columns",
                               terminal_safe(file), commonest.first_line, commonest.first_fault)};
}

void assume_from_counts(history::History& past) {
  const history::Counts& counts = past.counts();
  const auto say = [&](std::size_t jobs, std::string_view what) {
    if (jobs > 0) past.assume(fmt::format("{}: {}.", what, counted(jobs, "job")));
  };
  say(counts.still_running, "Still running, and given the length that they had reached");
  say(counts.already_running, "Already running when the history begins, and kept");
  say(counts.held, "Submitted when they became eligible, after a dependency or a hold");
  say(counts.without_wait, "With no recorded wait, for lack of a submission or a start");
}

json::object import_json(const history::History& past, const history::WrittenScenario& written) {
  const history::Counts& counts = past.counts();
  json::object left_out;
  for (std::size_t reason = 0; reason < kLeftOutWords.size(); ++reason) {
    left_out[kLeftOutWords.at(reason).key] = counts.left_out.at(reason).rows;
  }
  return {{"rows", counts.rows},
          {"jobs", counts.jobs},
          {"later_runs", counts.later_runs},
          {"repeats", counts.repeats},
          {"left_out", std::move(left_out)},
          {"gpu_seconds", std::llround(counts.kept_gpu_seconds)},
          {"left_out_gpu_seconds", std::llround(counts.left_out_gpu_seconds())},
          {"nodes", written.nodes},
          {"gpus", written.gpus},
          {"budgets", written.budgets},
          {"starts_at", json_time(Time{std::chrono::seconds{written.first_submit}})},
          {"span_seconds", written.last_submit - written.first_submit},
          {"assumptions", json_strings(past.assumptions())}};
}

std::string gpu_time_text(const history::Counts& counts) {
  const std::string kept = fmt::format("The jobs hold {} GPU-hours", format_gpu_hours(counts.kept_gpu_seconds));
  const double lost = counts.left_out_gpu_seconds();
  if (lost == 0) return kept + ", and no GPU time was left out.";
  const std::string guess = fmt::format(" That takes the jobs' mean for the size or length that {} lacked.",
                                        counted(counts.lost.guessed, "row"));
  return fmt::format("{}. Left out: {} GPU-hours, {} of the whole, so a replay is less busy than the cluster was.{}",
                     kept, format_gpu_hours(lost), format_percent(lost / (lost + counts.kept_gpu_seconds)),
                     counts.lost.guessed > 0 ? guess : "");
}

std::string import_text(const history::History& past, const history::WrittenScenario& written,
                        const std::string& folder) {
  const history::Counts& counts = past.counts();
  Table table{{{"ROWS", Align::right}, {"BECAME"}}};
  const auto add = [&](std::size_t rows, std::string what) {
    if (rows > 0) table.add({with_thousands(static_cast<long long>(rows)), std::move(what)});
  };
  add(counts.jobs, "jobs");
  add(counts.later_runs, "later runs of requeued jobs, added to their first");
  add(counts.repeats, "repeats of another row, counted once");
  for (std::size_t reason = 0; reason < kLeftOutWords.size(); ++reason) {
    const history::Tally& tally = counts.left_out.at(reason);
    const std::string example =
        tally.first_fault.empty() ? "" : fmt::format(" (line {}: {})", tally.first_line, tally.first_fault);
    add(tally.rows, fmt::format("left out: {}{}", kLeftOutWords.at(reason).label, example));
  }
  std::string text = fmt::format("{}\n{}\n\nAssumed:\n", table.text(), gpu_time_text(counts));
  for (const std::string& assumption : past.assumptions()) text += fmt::format("- {}\n", assumption);
  return text + fmt::format("\n{0} has {1} over {2}, {3} and {4}. Next:\n  bursar simulate {0} --policy all\n",
                            terminal_safe(folder), counted(counts.jobs, "job"),
                            format_rough_duration(std::chrono::seconds{written.last_submit - written.first_submit}),
                            counted(written.budgets, "budget"), counted(written.gpus, "GPU"));
}

}  // namespace

int run_import(const Arguments& arguments) {
  refuse_to_overwrite_input(arguments);
  history::ReplayTerms terms = replay_terms(arguments);
  history::History past{comma_separated(arguments, "free")};
  read_history(arguments, past);
  refuse_history_without_jobs(arguments.at("FILE"), past.counts());
  const history::WrittenScenario written = history::write_scenario(past, std::move(terms), arguments.at("out"));
  assume_from_counts(past);
  print_answer(arguments, import_json(past, written),
               [&](const JsonFields& /*answer*/) { return import_text(past, written, arguments.at("out")); });
  return 0;
}

}  // namespace bursar
