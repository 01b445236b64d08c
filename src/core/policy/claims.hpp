#pragma once

// Whose turn it is, and who may stop whom. Nothing here knows about nodes.

#include "core/policy/rules.hpp"

namespace bursar::core {

Tier tier_of(const Cluster& cluster, AccountIndex account, MilliGpus extra = 1);  // If it held that much more.

// Of one level of a path, whatever those above it have: for a job of no size in particular, and for such a run.
Tier own_tier(const Cluster& cluster, AccountIndex level);
Tier own_tier_of_runs(const Cluster& cluster, AccountIndex level);

// Half of a job is counted in, and half of a run out. A run also has the benefit of the margin.
Claim claim_of(const Cluster& cluster, const LiveJob& job);
Claim claim_of_run(const Cluster& cluster, AccountIndex account, MilliGpus rate = 0);

// A job's place in its budget. Lower goes first.
struct Rank {
  bool not_put_first = false;
  Charge weight = 0;
  Ticket ticket;

  auto operator<=>(const Rank&) const = default;
};

// The order of a queue, which the pass follows and every listing shows: budgets first, then ranks.
inline bool has_tiers(const Cluster& cluster, QueueKind queue) {
  return queue != QueueKind::free && !cluster.is_baseline();
}
bool goes_before(const Cluster& cluster, QueueKind queue, AccountIndex left, AccountIndex right);
bool goes_before_in_tier(const Cluster& cluster, QueueKind queue, AccountIndex left, AccountIndex right);
Rank rank_of(const Cluster& cluster, QueueKind queue, const Ticket& job);
Comparison standings_of(const Cluster& cluster, AccountIndex favoured, AccountIndex other);  // Where their paths part.

// Whether a job may stop a run that is past its protection: by its claim, and by its booking.
std::optional<StopCause> outranks(const Cluster& cluster, const LiveJob& job, const LiveJob& run);
bool booking_may_stop(const Cluster& cluster, const LiveJob& booked, const LiveJob& run);

// How much a budget's use must fall before it covers the job, at the level of the path that lacks most.
std::optional<std::pair<AccountIndex, Charge>> lack_of_cover(const Cluster& cluster, const LiveJob& job);

// Whether the job must leave the room that it has found, because a budget on its path is overdrawn and others are owed.
bool must_leave_room(const Cluster& cluster, const LiveJob& job);

// Whether a job that qualifies for the debug lane is within its owner's allowance and its budget's.
bool may_use_lane(const Cluster& cluster, const LiveJob& job);

}  // namespace bursar::core
