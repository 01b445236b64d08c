#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "sim/baselines.hpp"
#include "sim/scenario.hpp"
#include "sim/scores.hpp"
#include "sim/simulate.hpp"

namespace bursar {

// The simulator's report.html: one self-contained file, with the policies side by side.
// Its size does not grow with the scenario: long series are averaged, and the timeline shows a sample.
class ReportPage {
 public:
  // `scenario` must outlive the page. `title` names it for the reader.
  ReportPage(const Scenario& scenario, std::string title, Time warmup, Time until);

  // Keeps only a digest, so the caller may drop each schedule before it simulates the next.
  void add(Policy policy, const Schedule& schedule, const Scores& scores);

  void set_recorded(const std::optional<Waits>& waits) { recorded_ = waits; }
  // bursar's scores when that many of the jobs ignore the stop signal.
  void set_without_saves(std::size_t jobs, const Scores& scores);

  [[nodiscard]] std::string html() const;

 private:
  const Scenario* scenario_;
  std::string title_;
  Time warmup_;
  Time until_;
  std::vector<std::string> policies_;  // Each as JSON.
  std::string without_saves_ = "null";
  std::optional<Waits> recorded_;
  std::vector<bool> refused_;  // By job. Every policy refuses the same.
};

}  // namespace bursar
