#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "engine/slurm/accounting.hpp"
#include "engine/slurm/config.hpp"
#include "engine/slurm/job_row.hpp"
#include "engine/slurm/node_row.hpp"

namespace bursar {

// One look at the cluster.
struct SlurmSnapshot {
  Time taken;  // By the calendar clock, like the times in it.
  SlurmConfig config;
  std::shared_ptr<const Accounting> accounting;  // Null where Slurm enforces none.
  int revision = 0;                              // It grows when the site changes either.
  std::vector<NodeRow> nodes;
  std::vector<JobRow> jobs;  // By their place.
};

// Each is the id of a job, or of an array with all its tasks.
using JobFamilies = std::set<std::string>;

// A look at every node and a few jobs, which costs slurmctld next to nothing however deep its queue is.
struct PartialSnapshot {
  Time taken;
  std::vector<NodeRow> nodes;
  JobFamilies families;      // What was asked for.
  std::vector<JobRow> jobs;  // All that Slurm has of them.
};

// The snapshot with those families replaced, and only their rows fresh.
SlurmSnapshot refreshed(SlurmSnapshot snapshot, PartialSnapshot partial);

// Whether the partition is up; empty if it has no nodes or does not exist.
std::optional<bool> partition_is_up(const std::vector<NodeRow>& nodes, std::string_view partition);

// What `sdiag` shows of jobs and nodes having changed. It is far cheaper to ask for than the queue.
struct SlurmActivity {
  std::string counters;
  std::string job_updates;  // Apart, since writing reasons moves it.
  std::string settings;     // Changes to partitions, reservations, associations and QOS.

  bool operator==(const SlurmActivity&) const = default;
};

SlurmActivity activity_in(std::string_view sdiag);

}  // namespace bursar
