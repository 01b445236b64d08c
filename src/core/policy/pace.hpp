#pragma once

// How often a pass looks again, and how much it does at once.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// For what no event announces: that others have stopped waiting for the room that an overdrawn budget left, or that a
// reservation's missing node could now be replaced.
inline constexpr Duration kRetryUnprompted = std::chrono::minutes{1};

inline constexpr Duration kBetweenPasses = std::chrono::milliseconds{100};  // For what is due and was left undone.

// Standings drift without any event, so funded jobs are tried again at each tick of the ledger, all in one order.
inline Time next_review(const Cluster& cluster) {
  return std::max(cluster.ledger().next_tick(), cluster.now() + std::chrono::seconds{1});
}

// A pass's work, in steps of about the time to look at one node. Once it is spent the rest is left to the next pass, so
// that the largest cluster holds its server for milliseconds. That takes thousands of lines, or of nodes.
struct Effort {
  static constexpr std::size_t kLook = 4;  // At a line.
  static constexpr std::size_t kSearch = 24;
  static constexpr std::size_t kPlan = 8;  // For each node, in the search for a booking.
  static constexpr std::size_t kPass = 50'000;
  std::size_t steps = 0;

  [[nodiscard]] bool is_spent() const { return steps >= kPass; }
  bool spend_on_plan(const Cluster& cluster) {
    return std::exchange(steps, steps + (kPlan * cluster.nodes().all().size())) < kPass;
  }
};

}  // namespace bursar::core
