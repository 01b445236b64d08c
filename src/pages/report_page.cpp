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

#include "formats/json.hpp"
#include "pages/bundle.hpp"
#include "pages/schedule_digest.hpp"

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
<script type="application/json" id="data">{{"scenario":{scenario},"policies":[{policies}]}}</script>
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
  return {{"debug", wait_json(waits.debug)}, {"funded", wait_json(waits.funded)}, {"gang", wait_json(waits.gang)}};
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
          {"waits", waits_json(scores.waits)},
          {"covered_gang_wait", wait_json(scores.covered_gang_wait)},
          {"drain_time", wait_json(scores.drain_time)},
          {"funded_completed", scores.funded_completed},
          {"funded_withdrawn", scores.funded_withdrawn},
          {"funded_preemptions", scores.funded_preemptions},
          {"budgets", std::move(budgets)}};
}

json::object scenario_summary(const Scenario& scenario, const std::string& title, Time warmup, Time until) {
  std::int64_t gpus = 0;
  for (const NodeSpec& node : scenario.nodes) gpus += node.resources.gpus;
  std::size_t jobs = 0;
  std::set<std::string_view> people;
  for (const ScenarioJob& job : scenario.jobs) {
    if (job.request.submitted >= until) continue;
    ++jobs;
    people.insert(job.request.person);
  }
  json::array budgets;
  for (const Budget& budget : scenario.budgets.budgets()) budgets.emplace_back(budget.path);
  const bool recorded =
      std::ranges::any_of(scenario.jobs, [](const auto& job) { return job.recorded_wait.has_value(); });
  const auto seconds = [](Time time) { return time.time_since_epoch() / std::chrono::seconds{1}; };
  return {{"title", title},
          {"warmup", seconds(warmup)},
          {"until", seconds(until)},
          {"gpus", gpus},
          {"nodes", scenario.nodes.size()},
          {"jobs", jobs},
          {"people", people.size()},
          {"budgets", std::move(budgets)},
          {"recorded", recorded ? waits_json(recorded_waits(scenario, warmup, until)) : json::value{}}};
}

}  // namespace

ReportPage::ReportPage(const Scenario& scenario, std::string title, Time warmup, Time until)
    : scenario_{&scenario}, title_{std::move(title)}, warmup_{warmup}, until_{until} {}

void ReportPage::add(Policy policy, const Schedule& schedule, const Scores& scores) {
  policies_.push_back(script_json(json::object{{"name", name_of(policy)},
                                               {"refused", schedule.refused.size()},
                                               {"scores", report_scores(scores)},
                                               {"demand", demand_digest(*scenario_, schedule)},
                                               {"timeline", timeline_digest(*scenario_, schedule, warmup_)}}));
}

std::string ReportPage::html() const {
  return fmt::format(kReportTemplate, fmt::arg("style", kBundle.report_style),
                     fmt::arg("script", kBundle.report_script),
                     fmt::arg("scenario", script_json(scenario_summary(*scenario_, title_, warmup_, until_))),
                     fmt::arg("policies", fmt::join(policies_, ",")));
}

}  // namespace bursar
