#pragma once

// What the scheduler tells about itself. Every number here is the one that it decides by.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/budget_tree.hpp"
#include "core/job.hpp"
#include "core/reasons.hpp"
#include "core/units.hpp"

namespace bursar {

// A budget on one cluster, with everything below it.
struct BudgetStatus {
  BudgetId budget{};
  std::string cluster;
  Portion portion;
  MilliGpus share_now = 0;  // Its part of the GPUs now in service.
  MilliGpus holding = 0;    // Funded, now.
  Charge allotment = 0;     // Over the window.
  Charge used = 0;          // In the window.
  Charge promised = 0;      // Protected time still to come.
  double standing = 0;      // (used + promised) ÷ allotment; infinite for use without an allotment.
  bool owed_now = false;
};

// Where a cluster's GPUs are now: funded + free + held_by_others + idle + out_of_service = capacity.
struct GpuCounts {
  int capacity = 0;
  int funded = 0;
  int free = 0;
  int held_by_others = 0;
  int idle = 0;
  int out_of_service = 0;
  int queued = 0;  // Asked for by waiting jobs; no part of the sum.
};

// What a job is told when it is submitted.
struct Admission {
  bool no_share = false;       // Its budget has no share, so it runs as free.
  bool debug_lane = false;     // It qualifies for the debug lane, within its owner's allowance.
  bool never_covered = false;  // See WaitCause::never_covered.
  MilliGpus rate = 0;          // What it will be charged while it runs, on the cheapest nodes that can hold it.
};

// A job that goes before another, and what decided that.
struct JobAhead {
  enum class Ground : std::uint8_t {
    booking,
    debug_lane,
    funded,           // The other is free.
    owed,             // Its budget is owed GPUs now, at every level.
    under_allotment,  // Its budget stands under 1, and the other's does not.
    floor,            // Its budget holds less than the floor.
    standing,
    free_turn,  // Both are free, and it is its budget's turn.
    put_first,  // These four are within one budget.
    lighter,    // Its owner's use and its size are less.
    priority,
    age,
  };

  JobId job{};
  Ground ground = Ground::age;
  std::optional<Comparison> standings;  // For funded jobs of two budgets. The job ahead is the favoured one.

  [[nodiscard]] bool is_by_budget() const { return ground >= Ground::owed && ground <= Ground::standing; }
};

// The facts behind `bursar why`, for a waiting job.
struct WaitExplanation {
  WaitReason reason;
  std::string cluster;
  BudgetStatus budget;
  bool funded = false;
  bool covered = false;
  BudgetId short_budget{};  // If it is not covered: its own, or one above,
  Charge short_by = 0;      // whose use must fall by this much.
  bool debug_lane = false;
  bool over_debug_allowance = false;
  std::size_t jobs_ahead = 0;
  std::vector<JobAhead> first_ahead;     // The first few of them.
  std::optional<Time> room_unprotected;  // When protections alone no longer stand in its way.
  std::optional<Time> patient_until;     // For costly_victims: when it stops them, if nothing changes.
  std::optional<Time> bookable_from;     // When it will have waited long enough for a booking.
};

// The same for a running job: who could stop it once its protection has ended, as things stand.
struct Exposure {
  bool free = false;                   // Any funded job.
  bool draining = false;               // One of its nodes is draining.
  std::optional<Booking> booking;      // A booking on its nodes.
  std::vector<BudgetId> outranked_by;  // Budgets with waiting jobs that outrank it.
  std::vector<Comparison> standings;   // For each of those, where its path parts from the run's.
};

}  // namespace bursar
