#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/policy/offer.hpp"

namespace bursar::core {

struct Opening {
  NodeIndex node = 0;
  int gpus = 0;  // No fewer than a budget's jobs could have there.
};

// Narrows a search to the nodes that can help one budget, until anything changes. It may name a node in vain, and
// never leaves one out wrongly.
class FeasibilityFilter {
 public:
  FeasibilityFilter(const Cluster& cluster, AccountIndex account) : cluster_(&cluster), account_(account) {}

  // The nodes where it might stop a funded run.
  const std::vector<Opening>& with_victims();
  // What it might have of one node.
  [[nodiscard]] Opening on(NodeIndex node) const;

  std::size_t take_steps() { return std::exchange(steps_, 0); }  // The work done since this was last asked.

 private:
  [[nodiscard]] bool might_stop(AccountIndex other) const;

  const Cluster* cluster_;
  AccountIndex account_;
  std::size_t steps_ = 0;
  std::optional<std::vector<Opening>> with_victims_;
};

}  // namespace bursar::core
