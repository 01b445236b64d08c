#pragma once

// Room that a long or large job is not given, although it would fit, because protecting it there would shut out
// others. Like a booked node, that room keeps working: it takes free jobs and short, small ones.

#include <limits>
#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// The last few nodes that a debug job could soon have whole, which are kept so while the lane is in use.
// It counts the others that a job of one shape may still take.
class LaneNodes {
 public:
  LaneNodes(const Cluster& cluster, const Shape& shape);

  [[nodiscard]] Readiness readiest_open() const {
    if (spare_ <= 0) return Readiness::taken;
    return spare_short_work_ <= 0 ? Readiness::stoppable : Readiness::short_work;
  }
  [[nodiscard]] bool keeps(const Node& node) const { return node.readiness < readiest_open(); }
  // Counts the node as the job's, unless it is kept.
  bool take(const Node& node);

 private:
  int spare_ = std::numeric_limits<int>::max();
  int spare_short_work_ = std::numeric_limits<int>::max();
};

// Why the job may not have room on this node on its turn, if there is a reason.
std::optional<WaitReason> holdback(const Cluster& cluster, const LiveJob& job, const Node& node);

// Notes the budget's largest one-node job that has waited long, for overdrawn budgets to give way to.
void review_overdue(Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
