#include "cli/server_commands/score_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/durations.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "sim/files/write_schedule.hpp"

namespace bursar {
namespace {

std::string ratio_cell(double ratio) { return fmt::format("{:.4f}", ratio); }

std::string count_cell(std::size_t count) { return with_thousands(static_cast<long long>(count)); }

std::string wait_cell(const Percentiles& waits, std::int64_t Percentiles::* rank) {
  return waits.count == 0 ? "-" : format_rough_duration(std::chrono::seconds{waits.*rank});
}

struct ScoreRow {
  std::string_view title;
  std::string (*cell)(const Scores&);
  bool recorded = false;  // A history shows it too.
};

constexpr auto kScoreRows = std::to_array<ScoreRow>({
    {"delivered", [](const Scores& of) { return ratio_cell(of.delivered); }},
    {"delivered, worst budget", [](const Scores& of) { return ratio_cell(of.delivered_worst); }},
    {"lean days", [](const Scores& of) { return ratio_cell(of.lean_days); }},
    {"occupancy", [](const Scores& of) { return ratio_cell(of.occupancy); }},
    {"goodput", [](const Scores& of) { return ratio_cell(of.goodput); }},
    {"free", [](const Scores& of) { return ratio_cell(of.free); }},
    {"demand", [](const Scores& of) { return fmt::format("{:.2f}", of.demand); }},
    {"debug wait p50", [](const Scores& of) { return wait_cell(of.waits.debug, &Percentiles::p50); }, true},
    {"debug wait p90", [](const Scores& of) { return wait_cell(of.waits.debug, &Percentiles::p90); }, true},
    {"debug wait p99", [](const Scores& of) { return wait_cell(of.waits.debug, &Percentiles::p99); }, true},
    {"with sweeps, p90", [](const Scores& of) { return wait_cell(of.waits.debug_with_sweeps, &Percentiles::p90); },
     true},
    {"funded wait p50", [](const Scores& of) { return wait_cell(of.waits.funded, &Percentiles::p50); }, true},
    {"funded wait p90", [](const Scores& of) { return wait_cell(of.waits.funded, &Percentiles::p90); }, true},
    {"covered wait p90", [](const Scores& of) { return wait_cell(of.covered_wait, &Percentiles::p90); }},
    {"gang wait p50", [](const Scores& of) { return wait_cell(of.waits.gang, &Percentiles::p50); }, true},
    {"gang wait p90", [](const Scores& of) { return wait_cell(of.waits.gang, &Percentiles::p90); }, true},
    {"covered gang wait p90", [](const Scores& of) { return wait_cell(of.covered_gang_wait, &Percentiles::p90); }},
    {"covered gang wait max", [](const Scores& of) { return wait_cell(of.covered_gang_wait, &Percentiles::max); }},
    {"drain time p50", [](const Scores& of) { return wait_cell(of.drain_time, &Percentiles::p50); }},
    {"funded jobs completed", [](const Scores& of) { return count_cell(of.funded_completed); }},
    {"funded jobs withdrawn", [](const Scores& of) { return count_cell(of.funded_withdrawn); }},
    {"funded preemptions", [](const Scores& of) { return count_cell(of.funded_preemptions); }},
    {"violations", [](const Scores& of) { return count_cell(of.violations); }},
});

}  // namespace

std::string ScoreTable::text() const {
  std::vector<Column> titles{{"SCORE"}};
  for (const auto& [policy, scores] : columns_) titles.push_back({std::string{name_of(policy)}, Align::right});
  if (recorded_) titles.push_back({"recorded", Align::right});
  Table table{std::move(titles)};
  for (const ScoreRow& row : kScoreRows) {
    std::vector<std::string> cells{std::string{row.title}};
    for (const auto& [policy, scores] : columns_) cells.push_back(row.cell(scores));
    if (recorded_ && row.recorded) cells.push_back(row.cell({.waits = *recorded_}));
    const auto is_measured = [](const std::string& cell) { return cell != "-"; };
    if (std::any_of(cells.begin() + 1, cells.end(), is_measured)) table.add(std::move(cells));
  }
  return table.text();
}

json::object ScoreTable::as_json() const {
  json::object policies;
  for (const auto& [policy, scores] : columns_) policies[name_of(policy)] = scores_json(scores);
  json::object all{{"warmup_seconds", json_seconds(period_.warmup.time_since_epoch())},
                   {"until_seconds", json_seconds(period_.until.time_since_epoch())},
                   {"policies", std::move(policies)},
                   {"recorded", nullptr}};
  if (recorded_) {
    all["recorded"] = {{"debug_wait", percentiles_json(recorded_->debug)},
                       {"funded_wait", percentiles_json(recorded_->funded)},
                       {"gang_wait", percentiles_json(recorded_->gang)}};
  }
  return all;
}

}  // namespace bursar
