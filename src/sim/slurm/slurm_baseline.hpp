#pragma once

#include <cstdint>
#include <expected>
#include <vector>

#include "sim/simulated_scheduler.hpp"
#include "sim/slurm/controller.hpp"

namespace bursar {

// Backfill plans by time limits, which the core does not know, so this baseline shares only the core's refusals.
class SlurmBaseline final : public SimulatedScheduler {
 public:
  // `empty` has the scenario's nodes and budgets.
  SlurmBaseline(const Scenario& scenario, Scheduler empty);

  void advance(Time now) override { now_ = now; }
  Plan pass() override;

  std::expected<Admission, Refusal> submit(const JobRequest& job) override;
  bool withdraw(JobId job) override;
  void ended(JobId job, Time at, bool finished) override { controller_of(job).end_run(job, finished, at); }
  void set_service(const NodeSpec& node, Service service) override;
  [[nodiscard]] std::vector<JobId> jobs_on(const NodeSpec& node) override;

 private:
  slurm_model::Controller& controller_of(JobId job) { return controllers_[homes_[static_cast<std::size_t>(job)]]; }
  slurm_model::Controller& controller_of(const NodeSpec& node);

  Scheduler empty_;
  std::vector<slurm_model::Controller> controllers_;
  std::vector<std::uint32_t> homes_;  // By job: its controller.
  Time now_;
};

}  // namespace bursar
