#pragma once

#include <algorithm>
#include <vector>

#include "core/job.hpp"
#include "core/node.hpp"

namespace bursar::slurm_model {

// A job's place on one node.
struct Allocation {
  JobId job{};
  Resources held;
  Time limit_ends;
  bool scavenger = false;
  bool launched = false;  // Until then it waits for its victims to leave.
  bool leaving = false;
};

// A time for which backfill has planned the whole node for a waiting job.
struct PlannedUse {
  Time begin;
  Time end;
};

struct NodeState {
  const NodeSpec* spec = nullptr;
  Resources capacity;
  Service service = Service::up;
  std::vector<Allocation> allocations;  // In order of their limits.
  std::vector<PlannedUse> plans;        // In order, and for one cycle of backfill.
  Resources idle;                       // Negative while a job waits for its victims.
  Resources preemptible;

  void recount() {
    idle = capacity;
    preemptible = {};
    for (const Allocation& each : allocations) {
      idle -= each.held;
      if (each.scavenger || each.leaving) preemptible += each.held;
    }
  }

  [[nodiscard]] Resources room(bool preempts) const { return preempts ? idle + preemptible : idle; }

  // The first time from `from` at which a job could start here and delay no plan, if every run lasted to its limit.
  [[nodiscard]] Time earliest_start(const Resources& need, bool preempts, Time from, Duration limit) const {
    Resources free = room(preempts);
    for (auto each = allocations.begin(); !free.covers(need); ++each) {
      if (each == allocations.end()) return kNever;
      if (preempts && (each->scavenger || each->leaving)) continue;
      free += each->held;
      from = std::max(from, each->limit_ends);
    }
    for (const PlannedUse& plan : plans) {
      if (from + limit <= plan.begin) break;
      from = std::max(from, plan.end);
    }
    return from;
  }
};

}  // namespace bursar::slurm_model
