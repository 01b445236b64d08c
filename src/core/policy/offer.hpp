#pragma once

// What one node can do for one job.

#include <ranges>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// By what right a job asks for room.
enum class ClaimKind : std::uint8_t {
  none,     // It may stop only free runs.
  budget,   // It may stop what it outranks.
  debug,    // It may stop any run past its protection.
  booking,  // The same, but for some of its own budget's.
  promise,  // Its booking has come due, and holds whatever has happened since.
};

// How readily a job takes a run's room, from the most.
enum class VictimTier : std::uint8_t { none, free_run, outranked_run, any_run, session, forbidden };

// Enough for a job on one node to choose from: where they cost the same, and where funded victims make them differ.
inline constexpr int kEqualOffers = 16;
inline constexpr int kPricedOffers = 48;

// A job's request for room: now, or for a booking, by a later time.
struct Ask {
  const Cluster& cluster;
  const LiveJob& job;
  ClaimKind kind = ClaimKind::budget;
  std::optional<Time> by;
  Resources each = job.shape.each;
  Preemptibility firmest = Preemptibility::unprotected;  // Of the runs that it may stop now.
  TypeIndex gpu_type = kAnyType;                         // Narrows a job that takes any.
  const JobRole* role = nullptr;                         // For a pod of this role, whose type of GPU is `gpu_type`.
  bool avoids_kept_nodes = job.exceeds_debug && !job.shape.reservation && !by && kind != ClaimKind::promise;

  [[nodiscard]] bool avoids(NodeIndex node) const { return avoids_kept_nodes && cluster.is_kept_for_debug(node); }
  [[nodiscard]] int offers_wanted() const {
    if (job.shape.nodes > 1) return 128 + (4 * job.shape.nodes);  // It needs them in few racks.
    return firmest == Preemptibility::unprotected ? kPricedOffers : kEqualOffers;
  }
  // The others that have enough GPUs without a funded victim.
  [[nodiscard]] int open_nodes() const {
    const int gpus = job.shape.each.gpus;
    return cluster.nodes().index(Depth::open).counts().at_least(gpus) -
           (avoids_kept_nodes ? cluster.kept_with(gpus) : 0);
  }
};

struct Offer {
  NodeIndex node = 0;
  VictimTier tier = VictimTier::none;  // The greatest, among the victims.
  Charge cost = 0;
  Duration delay{};  // Until the room is clear.
  JobSet victims;
};
using Offers = boost::container::small_vector<Offer, kPricedOffers>;

// The cheapest way to make room on the node, with no victim that is not needed.
std::optional<Offer> offer_of(const Ask& ask, const Node& node);
bool holds_without(const Ask& ask, const Node& node, const JobSet& victims);

// Takes the cheapest runs until they are enough, or all of them. Then it spares whoever it can, costliest first:
// needing 4 GPUs, it may have taken a 1-GPU run and then a 4-GPU one. Each run is a tuple of its costs and its index.
JobSet fewest_of(std::ranges::range auto& runs, const std::predicate<JobSet> auto& are_enough) {
  std::ranges::sort(runs);
  JobSet taken;
  auto next = runs.begin();
  for (; !are_enough(taken); taken.insert(std::get<JobIndex>(*next++))) {
    if (next == runs.end()) return taken;
  }
  for (const auto& run : std::ranges::subrange{runs.begin(), next} | std::views::reverse | std::views::drop(1)) {
    taken.erase(std::get<JobIndex>(run));
    if (!are_enough(taken)) taken.insert(std::get<JobIndex>(run));
  }
  return taken;
}

}  // namespace bursar::core
