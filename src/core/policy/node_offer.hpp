#pragma once

// What one node can do for one job.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/policy/rights.hpp"

namespace bursar::core {

// A job's request for room: now, or for a booking, by a later time.
struct Ask {
  JobIndex job = 0;
  ClaimKind kind = ClaimKind::turn;
  std::optional<Time> by;
  Preemptibility firmest = Preemptibility::unprotected;  // Of the runs that it may stop now.
};

struct NodeOffer {
  NodeIndex node = 0;
  VictimTier victim_tier = VictimTier::none;  // The greatest, among the victims.
  std::int64_t cost = 0;
  Duration delay{};  // Until the room is clear.
  std::vector<JobIndex> victims;
};

// Whether a job that takes its room now leaves the node's booking and its maintenance undisturbed.
bool keeps_promises(const Cluster& cluster, const Node& node, const LiveJob& job, bool at_once);

// The room that the job has on the node with nobody more stopped.
Resources room_without_victims(const Cluster& cluster, const Ask& ask, const Node& node);

// The cheapest way to make room on the node, with no victim that is not needed. False if there is none.
bool make_offer(const Cluster& cluster, const Ask& ask, NodeIndex index, NodeOffer& offer);

// When a booking could have the node at the earliest; kNever if it could not.
Time earliest_on(const Cluster& cluster, JobIndex job, const Node& node);

}  // namespace bursar::core
