#pragma once

#include <expected>
#include <vector>

#include "core/scheduler.hpp"

namespace bursar {

// What a simulation drives: the core, or a baseline that cannot be told in its terms. Each is as in Scheduler.
class SimulatedScheduler {
 public:
  virtual ~SimulatedScheduler() = default;

  virtual void advance(Time now) = 0;
  virtual Plan pass() = 0;

  virtual std::expected<Admission, Refusal> submit(const JobRequest& job) = 0;
  virtual bool withdraw(JobId job) = 0;  // True if that may let another job start.
  virtual void started(JobId /*job*/, Time /*at*/) {}
  virtual void set_saves(JobId /*job*/, const Saves& /*saves*/) {}
  virtual void ended(JobId job, Time at, bool finished) = 0;

  virtual void set_service(const NodeSpec& node, Service service) = 0;
  [[nodiscard]] virtual std::vector<JobId> jobs_on(const NodeSpec& node) = 0;
};

}  // namespace bursar
