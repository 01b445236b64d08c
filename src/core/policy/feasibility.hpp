#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>
#include <vector>

#include "core/cluster/cluster.hpp"
#include "core/policy/rights.hpp"

namespace bursar::core {

// The most that any fresh node could offer, to anyone. It spares most budgets their turn when little has come free.
class FreshRoom {
 public:
  FreshRoom(const Cluster& cluster, Depth depth, std::span<const NodeIndex> fresh);

  [[nodiscard]] bool any() const { return stays_.front().front() >= Duration::zero(); }
  [[nodiscard]] bool might_serve(const Lines& lines) const;

 private:
  using LongestStays = std::array<Duration, RoomCounts::kBins>;  // By the GPUs asked for on a node.

  const Cluster& cluster_;
  std::array<LongestStays, 3> stays_{};  // For each readiness, on the nodes that are no readier.
};

// A cheap test that rules out most searches for room. It may say yes in vain, and never says no wrongly.
//
// A line that found no room can fit now only if a fresh node has room for it, or if standings have moved. The first
// is checked on every pass and the second at each review.
class FeasibilityFilter {
 public:
  // `owner` is an account, or in the debug lane a person.
  FeasibilityFilter(const Cluster& cluster, ClaimKind kind, bool funded, std::uint32_t owner,
                    std::span<const NodeIndex> fresh);

  [[nodiscard]] bool any_on_fresh_nodes() const { return all_fresh_ || !fresh_.empty(); }
  [[nodiscard]] bool worth_a_search(const Line& line, bool review);

 private:
  // With more than this many nodes to choose from, a search is quicker than ruling it out.
  static constexpr int kMany = 64;

  struct Reach {
    NodeIndex node = 0;
    int gpus = 0;
    Duration longest_stay{};
  };
  using Reaches = boost::container::small_vector<Reach, 8>;

  void add_if_any(NodeIndex node, Reaches& reaches);
  [[nodiscard]] bool has_room_on(const Reaches& reaches, const Line& line, int nodes) const;
  [[nodiscard]] bool may_stop(const Occupant& occupant);
  [[nodiscard]] bool may_stop_own(const LiveJob& victim);
  [[nodiscard]] const Reaches& everywhere();

  const Cluster& cluster_;
  Depth depth_;
  bool by_standing_;  // Its reach depends on whom the budget outranks.
  std::uint32_t owner_;
  bool all_fresh_;
  Reaches fresh_;
  std::optional<Reaches> everywhere_;
  std::optional<Charge> lightest_waiting_;
  std::vector<std::optional<bool>> outranks_;  // By account, while looking everywhere.
};

}  // namespace bursar::core
