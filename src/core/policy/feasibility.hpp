#pragma once

#include "core/policy/offer.hpp"
#include "core/policy/pace.hpp"
#include "core/policy/rules.hpp"

namespace bursar::core {

// Narrows a queue's search to the nodes that can help. It may name one in vain, and never leaves one out wrongly.
struct FeasibilityFilter {
  const Cluster& cluster;
  QueueKind queue;
  Effort& effort;
  // Those that may have gained room since the queue was last served. A job that found none then needs one of them.
  boost::container::small_vector<NodeIndex, 8> fresh;

  [[nodiscard]] int gpus_for(AccountIndex account, NodeIndex node) const;  // At most; negative if it is no use at all.
  [[nodiscard]] bool might_help(const Line& line, NodeIndex node) const;
  std::vector<NodeIndex> nodes_for(const LiveJob& job);  // That it might have, if it may stop funded runs.

  // The GPUs that the last job might stop on each node, and what that depended on: budget, tier and cluster's version.
  std::vector<std::pair<NodeIndex, int>> stoppable;
  std::tuple<AccountIndex, Tier, std::uint64_t> found_for;
};

}  // namespace bursar::core
