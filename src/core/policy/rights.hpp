#pragma once

// Who may stop whom.

#include <cstdint>
#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// On what footing a job asks for room.
enum class ClaimKind : std::uint8_t {
  turn,     // Its budget's: it may stop only what it outranks.
  lane,     // It may stop any run past its protection.
  booking,  // The same, but for its own budget's.
  promise,  // Its booking has come due, and holds even if standings in its own budget have since turned.
};

// How readily a job takes an occupant's room, from the most.
enum class VictimTier : std::uint8_t { none, free_run, outranked_run, any_run, forbidden };

inline Depth deepest_reach(const Settings& settings, bool funded) {
  if (!funded) return Depth::idle;
  return settings.policy == Policy::priority || settings.policy == Policy::quota ? Depth::open : Depth::unprotected;
}

inline bool is_much_heavier(Charge heavier, Charge lighter) { return heavier / 2 > lighter; }

// The first, short run of a job on several nodes: a trial, which the lane seldom has room for.
inline bool is_debug_gang(const Settings& settings, const LiveJob& job) {
  return job.shape.nodes > 1 && job.request.past_runs == 0 && job.shape.min_runtime <= settings.debug_min_runtime;
}

// A job that was just stopped stops no gang, nor is it booked if it is one. Otherwise one preemption sets off a chain.
bool is_pausing(const Cluster& cluster, const LiveJob& job);

// How long a small job waits before it stops a far larger one, in the hope of cheaper room.
Duration patience(const Settings& settings, ClaimKind kind);

// Why one budget may stop another's runs for a job of this rate, if it may.
std::optional<StopCause> budget_outranks(const Cluster& cluster, AccountIndex budget, AccountIndex victim,
                                         MilliGpus rate);

// Why a job may stop a funded run past its protection, if it may, on the footing of its turn.
std::optional<StopCause> job_outranks(const Cluster& cluster, const LiveJob& job, const LiveJob& victim);

// Whether a booking may take a run's room once its protection has ended.
bool booking_may_stop(const Cluster& cluster, const LiveJob& booked, const LiveJob& victim);

// Protection aside: the caller decides whether it will have ended.
VictimTier victim_tier(const Cluster& cluster, const LiveJob& job, ClaimKind kind, const Occupant& occupant);

StopReason stop_reason(const Cluster& cluster, const LiveJob& job, ClaimKind kind, const LiveJob& victim);

}  // namespace bursar::core
