#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>
#include <utility>

#include "core/cluster/cluster.hpp"
#include "core/policy/rights.hpp"

namespace bursar::core {

// A cheap test that rules out most searches for room. It may say yes in vain, and never says no wrongly.
//
// A line that found no room can fit now only if a fresh node has room for it, or if standings have moved. The first
// is checked on every pass and the second at each review.
class Prospects {
 public:
  // `owner` is an account, or in the debug lane a person.
  Prospects(const Cluster& cluster, Footing footing, bool funded, std::uint32_t owner,
            std::span<const NodeIndex> fresh);

  [[nodiscard]] bool any_on_fresh_nodes() const { return !fresh_.empty(); }
  [[nodiscard]] bool worth_a_search(const Line& line, bool review);

 private:
  [[nodiscard]] int gpus_within_reach(NodeIndex index);
  [[nodiscard]] bool may_stop_own(const LiveJob& victim);
  [[nodiscard]] const RoomCounts& everywhere();

  const Cluster& cluster_;
  Depth depth_;
  bool by_standing_;  // Its reach depends on whom the budget outranks.
  std::uint32_t owner_;
  boost::container::small_vector<std::pair<NodeIndex, int>, 8> fresh_;
  std::optional<Charge> lightest_waiting_;
  std::optional<RoomCounts> everywhere_;
};

}  // namespace bursar::core
