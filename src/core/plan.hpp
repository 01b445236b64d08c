#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/budget_tree.hpp"
#include "core/job.hpp"
#include "core/reservation.hpp"
#include "core/units.hpp"

namespace bursar {

// From `time` on, a budget has this part of a cluster.
struct ShareStep {
  Time time;
  std::string cluster;
  BudgetId budget{};
  Portion portion;
  // For a newcomer to a flat tree, in place of a step for every other budget: what becomes of each part.
  std::map<Fraction, Fraction> diluted;
};

// From `time` on, a budget's parts are those in the steps of `leader`, which may be itself again.
struct ShareLink {
  Time time;
  std::string cluster;
  BudgetId budget{};
  BudgetId leader{};
};

// From `time` on, a cluster has this capacity. GPUs that a run still holds on a draining node are in service.
struct CapacityStep {
  Time time;
  std::string cluster;
  int gpus = 0;
  int out_of_service = 0;
  int held_by_others = 0;
  MilliGpus in_service = 0;  // Weighted by rate: what shares are shares of.
};

// GPU time that others lost for a budget's job: to its preemptions, or to GPUs that idled for its booking.
struct Harm {
  Time time;
  std::string cluster;
  BudgetId budget{};
  Charge amount = 0;
};

// What was decided since the last plan. The caller stores it, then acts on it.
struct Plan {
  std::vector<Run> starts;
  std::vector<Run> stops;         // To be signalled now. Their room is theirs until Scheduler::ended.
  std::vector<Booking> bookings;  // Each replaces the job's last. A job's start, update or withdrawal ends it.
  std::vector<ShareStep> shares;
  std::vector<CapacityStep> capacity;
  std::vector<Harm> harms;
  std::vector<ReservationStatus> reservations;  // Those that were made or changed. Each replaces the last.
  std::vector<UnusedStep> unused;
  Time next_pass = kNever;  // When to pass again if nothing else happens.
};

// What a stored past gives back to a new Scheduler, each list in order of time.
// For steps: those inside the window, and for each cluster, budget or reservation the last one before it.
struct History {
  std::vector<ShareStep> shares;  // With nothing `diluted`.
  std::vector<ShareLink> share_links;
  std::vector<CapacityStep> capacity;
  std::vector<Run> runs;    // Those that ended inside the window.
  std::vector<Harm> harms;  // Those inside the window.
  std::vector<UnusedStep> unused;
};

}  // namespace bursar
