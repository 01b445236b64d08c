#pragma once

#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/cluster/allowances.hpp"
#include "core/cluster/live_job.hpp"
#include "core/cluster/nodes.hpp"
#include "core/cluster/queue.hpp"
#include "core/ledger/ledger.hpp"
#include "core/plan.hpp"
#include "core/settings.hpp"

namespace bursar::core {

// All that is known about one cluster. The functions in this folder keep it consistent, and those in policy/ decide.
struct Cluster {
  using Deadline = std::pair<Time, JobIndex>;
  using NodeList = std::shared_ptr<const std::vector<std::string>>;

  Cluster(std::string cluster_name, const Settings& given, Time time)
      : name(std::move(cluster_name)), settings(given), now(time), ledger(given.window, time) {}

  std::string name;
  Settings settings;
  Time now;

  Ledger ledger;
  Allowances allowances;
  Nodes nodes;

  std::vector<LiveJob> jobs;
  std::vector<JobIndex> vacant_jobs;
  std::unordered_map<JobId, JobIndex> jobs_by_id;
  std::unordered_map<JobId, Time> requeued_at;  // For jobs that are to be admitted anew, after a restart or an update.
  std::vector<NodeList> node_lists;             // One copy of each, so that shapes compare by address.

  Queue funded;                                  // By account.
  Queue free;                                    // By account, in the order of their turns.
  Queue lane;                                    // By person. These jobs also wait with their budget.
  std::vector<JobIndex> booked;                  // Oldest booking first.
  std::vector<JobIndex> broken_promises;         // To be booked again, after a node's failure.
  std::vector<std::optional<JobId>> saving_for;  // By account.
  std::vector<JobIndex> overdue;                 // At most one for each account.
  Time lane_used_at = Time::min();
  std::vector<int> ranked_jobs;  // By account: live jobs with a priority, or put first.

  std::priority_queue<Deadline, std::vector<Deadline>, std::greater<>> protections;  // May hold stale entries.
  std::vector<JobIndex> to_check;  // Runs that a drain or a booking may now stop.
  std::vector<JobIndex> cleared;   // Clearing jobs whose last victim has left.
  std::vector<NodeIndex> closing;  // Nodes with a drain_by.

  CapacityStep capacity;
  bool capacity_changed = false;
  int funded_gpus = 0;
  int free_gpus = 0;
  int queued_gpus = 0;
  int gpuless_jobs = 0;  // While there are any, a node with no GPU to offer may still have room.

  // Scratch for a pass, kept to spare it allocations.
  std::uint64_t round = 0;
  std::vector<NodeIndex> fresh_in_round;
  std::vector<NodeIndex> fresh_in_pass;

  Plan plan;  // What has been decided since the caller last took it.

  [[nodiscard]] std::optional<JobIndex> find(JobId id) const {
    const auto found = jobs_by_id.find(id);
    return found == jobs_by_id.end() ? std::nullopt : std::optional{found->second};
  }
  [[nodiscard]] bool is_saving(AccountIndex account) const { return saving_for[account].has_value(); }
};

}  // namespace bursar::core
