#pragma once

#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// A budget's claim on GPUs, for a job of this size or for none in particular.
struct Claim {
  AccountIndex account = 0;
  Tier tier = Tier::owed;
  MilliGpus rate = 0;
  Charge min_charge = 0;
};

// Order and rights among funded jobs: all that differs between bursar and the simulator's baselines. A subtree has all
// the rights of the budgets in it.
class Rules {
 public:
  virtual ~Rules() = default;

  virtual bool is_one_queue() const { return false; }  // No budget goes before another.
  virtual Charge weight(const Cluster& cluster, const Ticket& job) const = 0;

  // Why a waiting job may stop a funded run that is past its protection, if it may. A size never adds a right.
  virtual std::optional<StopCause> outranks(const Cluster& cluster, const Claim& job, const Claim& run) const = 0;
  virtual std::optional<StopCause> outranks_colleague(const Cluster& cluster, const LiveJob& job,
                                                      const LiveJob& run) const = 0;

  // Limits beside max_gpus: on all that a budget holds, and on one more funded job.
  virtual std::optional<int> quota(const Cluster& /*cluster*/, AccountIndex /*account*/) const { return {}; }
  virtual bool admits(const Cluster& /*cluster*/, const LiveJob& /*job*/) const { return true; }
};

const Rules& rules_of(const Cluster& cluster);

}  // namespace bursar::core
