#pragma once

#include "core/policy/offer.hpp"
#include "core/policy/pace.hpp"

namespace bursar::core {

// Narrows a queue's search to the nodes that can help. It may name one in vain, and never leaves one out wrongly.
class FeasibilityFilter {
 public:
  struct Opening {
    NodeIndex node = 0;
    int gpus = 0;  // No fewer than a budget's jobs could have there.
  };
  using Openings = boost::container::small_vector<Opening, 8>;

  // Fresh nodes may have gained room since the queue was last served. A job that found none then needs one of them.
  FeasibilityFilter(const Cluster& cluster, QueueKind queue, Effort& effort)
      : cluster_(cluster), queue_(queue), effort_(effort) {}
  boost::container::small_vector<NodeIndex, 8> fresh;
  void forget_useless();

  // The first few of them that might help a budget or a subtree, and how many of those might help one of its lines.
  [[nodiscard]] Openings openings_for(AccountIndex account, std::size_t most = SIZE_MAX) const;
  [[nodiscard]] int count_for(const Shape& shape, const Line& line, const Openings& openings) const;

  // The nodes that a job might have if it may stop funded runs.
  std::vector<NodeIndex> nodes_for(const LiveJob& job);

 private:
  [[nodiscard]] bool might_stop(AccountIndex account, Tier tier, AccountIndex other) const;
  void find_victims(AccountIndex account);

  const Cluster& cluster_;
  QueueKind queue_;
  Effort& effort_;
  Openings with_victims_;
  std::pair<AccountIndex, std::uint64_t> found_for_;  // And in which version of the cluster.
};

}  // namespace bursar::core
