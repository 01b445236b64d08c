#pragma once

#include "core/policy/claims.hpp"
#include "core/policy/offer.hpp"
#include "core/policy/pace.hpp"

namespace bursar::core {

// Narrows a queue's search to the nodes that can help. It may name one in vain, and never leaves one out wrongly.
struct FeasibilityFilter {
  const Cluster& cluster;
  QueueKind queue;
  Effort& effort;
  // Those that may have gained room since the queue was last served. A job that found none then needs one of them.
  boost::container::small_vector<NodeIndex, 8> fresh;
  int most_gpus = -1;  // That any job might have on one of them,
  int sure_gpus = -1;  // and that any might, whatever its claim and its length.

  void drop_useless();  // Of the fresh nodes, after the cluster has changed.
  // The best tier, from `best` on, in which a line of the budget or the subtree is due or might use a fresh node.
  [[nodiscard]] std::optional<Tier> tier_of_turn(AccountIndex account, Tier best) const;
  [[nodiscard]] int gpus_for(const Claim& claim, NodeIndex node) const;  // At most; negative if it is no use at all.
  [[nodiscard]] bool might_help(const Line& line, NodeIndex node) const;
  NodeSet nodes_for(const Ask& ask);  // That it might have, if it may stop funded runs.

  // The GPUs that the last job might have on each node, and what that depended on: budget, tier and cluster's version.
  boost::container::small_vector<std::pair<NodeIndex, int>, 256> stoppable;
  int most_on_a_node = 0;
  std::tuple<AccountIndex, Tier, std::uint64_t> found_for;
};

}  // namespace bursar::core
