#include "pages/report_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <chrono>
#include <set>
#include <string_view>
#include <utility>

#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "pages/bundle.hpp"
#include "pages/schedule_digest.hpp"
#include "sim/unsaved_jobs.hpp"

namespace bursar {
namespace {

// The security policy lets the page load and send nothing.
constexpr std::string_view kReportTemplate = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; font-src data:">
<title>bursar report</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<noscript>This report draws itself with JavaScript. Save the file and open it in a browser.</noscript>
<div id="page"></div>
<script type="application/json" id="data">{{"scenario":{scenario},"policies":[{policies}],"without_saves":{without_saves}}}</script>
<script>{script}</script>
</body>
</html>
)";

// With no "<" in it, no name can end the script element that holds it.
std::string script_json(const json::value& value) {
  std::string text;
  for (const char letter : to_text(value)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

json::value wait_json(const Percentiles& wait) {
  if (wait.count == 0) return nullptr;
  return {{"count", wait.count}, {"p50", wait.p50}, {"p90", wait.p90}, {"p99", wait.p99}, {"max", wait.max}};
}

json::object waits_json(const Waits& waits) {
  return {{"debug", wait_json(waits.debug)},
          {"debug_with_sweeps", wait_json(waits.debug_with_sweeps)},
          {"funded", wait_json(waits.funded)},
          {"gang", wait_json(waits.gang)},
          {"debug_started_within", json_or_null(waits.debug_started_within)},
          {"cut_off", waits.cut_off}};
}

json::object report_scores(const Scores& scores) {
  json::array budgets;
  for (const BudgetScore& budget : scores.budgets) {
    budgets.push_back(json::object{{"budget", budget.budget},
                                   {"owed_hours", budget.owed_hours},
                                   {"used_hours", budget.used_hours},
                                   {"wait", wait_json(budget.wait)}});
  }
  return {{"violations", scores.violations},
          {"demand", scores.demand},
          {"occupancy", scores.occupancy},
          {"goodput", scores.goodput},
          {"free", scores.free},
          {"delivered", scores.delivered},
          {"delivered_worst", scores.delivered_worst},
          {"lean_days", scores.lean_days},
          {"mean_total_wait", scores.mean_total_wait},
          {"waits", waits_json(scores.waits)},
          {"covered_gang_wait", wait_json(scores.covered_gang_wait)},
          {"drain_time", wait_json(scores.drain_time)},
          {"funded_completed", scores.funded_completed},
          {"funded_withdrawn", scores.funded_withdrawn},
          {"funded_preemptions", scores.funded_preemptions},
          {"budgets", std::move(budgets)}};
}

// What the scores take for granted of the jobs, and which they leave out.
class Assumptions {
 public:
  void count(const ScenarioJob& job, bool refused) {
    if (refused) {
      ++refused_;
      refused_gpu_seconds_ +=
          static_cast<double>(job.request.gpus()) * static_cast<double>(whole_seconds(job.duration));
    } else if (!job.takes_room()) {
      ++without_room_;
    } else {
      ++(job.checkpoint ? save_now_and_then_ : save_on_signal_);
      restarts_.push_back(whole_seconds(job.request.restart));
      graces_.push_back(whole_seconds(job.request.grace));
    }
  }

  json::object as_json() && {
    return {{"refused", refused_},
            {"refused_gpu_seconds", refused_gpu_seconds_},
            {"without_room", without_room_},
            {"save_on_signal", save_on_signal_},
            {"save_now_and_then", save_now_and_then_},
            {"restart", wait_json(percentiles_of(std::move(restarts_)))},
            {"grace", wait_json(percentiles_of(std::move(graces_)))}};
  }

 private:
  std::size_t refused_ = 0;
  double refused_gpu_seconds_ = 0;
  std::size_t without_room_ = 0;
  std::size_t save_on_signal_ = 0;
  std::size_t save_now_and_then_ = 0;
  std::vector<std::int64_t> restarts_;
  std::vector<std::int64_t> graces_;
};

json::object scenario_summary(const Scenario& scenario, const std::vector<bool>& refused, Time until) {
  std::int64_t gpus = 0;
  for (const NodeSpec& node : scenario.nodes) gpus += node.resources.gpus;
  std::size_t jobs = 0;
  std::set<std::string_view> people;
  Assumptions assumptions;
  for (const ScenarioJob& job : scenario.jobs) {
    if (job.request.submitted >= until) continue;
    const bool was_refused = refused[static_cast<std::size_t>(job.request.id)];
    assumptions.count(job, was_refused);
    if (was_refused) continue;
    ++jobs;
    people.insert(job.request.person);
  }
  json::array budgets;
  for (const Budget& budget : scenario.budgets.budgets()) budgets.emplace_back(budget.path);
  return {{"gpus", gpus},
          {"nodes", scenario.nodes.size()},
          {"jobs", jobs},
          {"people", people.size()},
          {"budgets", std::move(budgets)},
          {"assumptions", std::move(assumptions).as_json()}};
}

}  // namespace

ReportPage::ReportPage(const Scenario& scenario, std::string title, Time warmup, Time until)
    : scenario_{&scenario}, title_{std::move(title)}, warmup_{warmup}, until_{until}, refused_(scenario.jobs.size()) {}

void ReportPage::add(Policy policy, const Schedule& schedule, const Scores& scores) {
  for (const RefusedJob& job : schedule.refused) refused_[static_cast<std::size_t>(job.job)] = true;
  policies_.push_back(script_json(json::object{{"name", name_of(policy)},
                                               {"scores", report_scores(scores)},
                                               {"demand", demand_digest(*scenario_, schedule)},
                                               {"timeline", timeline_digest(*scenario_, schedule, warmup_)}}));
}

void ReportPage::set_without_saves(std::size_t jobs, const Scores& scores) {
  without_saves_ =
      script_json(json::object{{"jobs", jobs}, {"every", whole_seconds(kLongJob)}, {"scores", report_scores(scores)}});
}

std::string ReportPage::html() const {
  json::object scenario = scenario_summary(*scenario_, refused_, until_);
  scenario["title"] = title_;
  scenario["warmup"] = whole_seconds(warmup_.time_since_epoch());
  scenario["until"] = whole_seconds(until_.time_since_epoch());
  scenario["recorded"] = recorded_ ? json::value(waits_json(*recorded_)) : json::value{};
  return fmt::format(kReportTemplate, fmt::arg("style", kBundle.report_style),
                     fmt::arg("script", kBundle.report_script), fmt::arg("scenario", script_json(scenario)),
                     fmt::arg("without_saves", without_saves_), fmt::arg("policies", fmt::join(policies_, ",")));
}

}  // namespace bursar
