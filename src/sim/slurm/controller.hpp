#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/plan.hpp"
#include "sim/scenario.hpp"
#include "sim/slurm/fair_tree.hpp"
#include "sim/slurm/node_state.hpp"

namespace bursar::slurm_model {

// Slurm's own scheduling of one cluster, as one partition: multifactor priority, the main pass, backfill, and free jobs
// in a scavenger QOS. docs/simulator.md gives its settings.
class Controller {
 public:
  Controller(const Scenario& scenario, std::string cluster);

  [[nodiscard]] const std::string& cluster() const { return cluster_; }
  [[nodiscard]] std::size_t waiting() const { return queue_.size(); }
  [[nodiscard]] NodeState& state_of(const NodeSpec& spec);

  void submit(JobId id, bool funded, Time now);
  void withdraw(JobId id);
  void end_run(JobId id, bool finished, Time now);
  void set_service(const NodeSpec& spec, Service service);
  void pass(Time now, Plan& plan);

 private:
  using NodeList = std::vector<std::uint32_t>;

  struct Job {
    const JobRequest* request = nullptr;
    Duration limit{};
    bool funded = false;
    FairTree::Association user = 0;
    Time eligible;
    int priority = 0;
    NodeList nodes;  // Empty while it waits.
    int runs = 0;
    Time start;
    Time charged_until;
    bool signalled = false;
  };

  // queue.cpp
  [[nodiscard]] static bool goes_before(const Job* left, const Job* right);
  void prioritize(Job& job) const;
  void enqueue(Job& job, Time eligible);
  void charge(Job& job);
  void recalculate();
  void main_pass(Plan& plan);
  void backfill(Plan& plan);
  void plan_ahead(const Job& job);

  // runs.cpp
  [[nodiscard]] static bool suits(const NodeState& node, const Job& job);
  [[nodiscard]] bool may_start(const Job& job) const;
  [[nodiscard]] bool has_room(const NodeState& node, const Job& job) const;
  [[nodiscard]] bool fits_now(const Job& job, std::span<const std::uint32_t> among) const;
  [[nodiscard]] NodeList nodes_with_room(int gpus) const;
  void allocate(Job& job, std::span<const std::uint32_t> among, Plan& plan);
  void preempt_for(const Job& job, NodeState& node, Plan& plan);
  void signal(Job& job, StopCause cause, Plan& plan);
  void release(Job& job);
  void count_held(const Job& job, int sign);
  void launch_cleared(Plan& plan);
  void empty_drained_nodes(Plan& plan);

  const Scenario* scenario_;
  std::string cluster_;
  std::vector<NodeState> nodes_;
  int gpus_ = 0;
  FairTree tree_;
  std::unordered_map<JobId, Job> jobs_;
  std::vector<Job*> queue_;  // In order of priority.
  std::vector<Job*> clearing_;
  std::unordered_map<BudgetId, int> under_cap_;  // The GPUs that max_gpus still allows, as GrpTRES would.
  Time now_;
  Time recalculated_;
  Time next_backfill_;
  Time last_eligible_;
  bool changed_ = false;  // Since the last backfill.
};

}  // namespace bursar::slurm_model
