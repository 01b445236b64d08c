#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "sim/baselines.hpp"
#include "sim/files/scored_period.hpp"
#include "sim/scores.hpp"

namespace bursar {

// The scores of several policies side by side, and beside them the waits of an imported history.
class ScoreTable {
 public:
  explicit ScoreTable(ScoredPeriod period) : period_(period) {}

  void set_recorded(const std::optional<Waits>& waits) { recorded_ = waits; }
  void add(Policy policy, Scores scores) { columns_.emplace_back(policy, std::move(scores)); }

  [[nodiscard]] std::string text() const;
  [[nodiscard]] json::object as_json() const;

 private:
  ScoredPeriod period_;
  std::optional<Waits> recorded_;
  std::vector<std::pair<Policy, Scores>> columns_;
};

}  // namespace bursar
