#pragma once

// Room that a long job is not given, although it would fit, because protecting it there for hours would
// shut out others. Like a booked node, that room keeps working: it takes free jobs and short ones.

#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// The last few nodes that a debug job could soon have whole, which are kept so while the lane is in use.
class LaneNodes {
 public:
  explicit LaneNodes(const Cluster& cluster);

  [[nodiscard]] bool is_ready(const Node& node) const { return node.readiness <= least_ready_; }
  // How many of the ready nodes a job of this shape may take.
  [[nodiscard]] int open_to(const Shape& shape) const;
  [[nodiscard]] bool keeps_from(const Shape& shape, const Node& node) const {
    return is_ready(node) && open_to(shape) == 0;
  }

 private:
  const Cluster& cluster_;
  Readiness least_ready_;
  int kept_;
};

// Why the job may not have room on this node on its turn, if there is a reason.
std::optional<WaitReason> holdback(const Cluster& cluster, const LiveJob& job, const Node& node);

// Notes the budget's largest one-node job that has waited long, for overdrawn budgets to give way to.
void review_overdue(Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
