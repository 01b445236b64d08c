#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "engine/slurm/job_row.hpp"
#include "engine/slurm/node_row.hpp"

namespace bursar {

// The running slurmctld's settings.
class SlurmConfig {
 public:
  SlurmConfig() = default;
  // From `scontrol show config` and `scontrol show topology`.
  explicit SlurmConfig(std::string_view config, std::string_view topology = {});

  [[nodiscard]] std::string value(std::string_view name) const;
  [[nodiscard]] bool mentions(std::string_view name, std::string_view word) const;  // In any case.
  [[nodiscard]] Duration seconds(std::string_view name) const;
  [[nodiscard]] std::string rack_of(const std::string& node) const;  // Its leaf switch or block.
  [[nodiscard]] std::vector<std::string> controller_prologs() const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::map<std::string, std::string> racks_;
};

// One look at the cluster.
struct SlurmSnapshot {
  Time taken;  // By the calendar clock, like the times in it.
  SlurmConfig config;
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

  bool operator==(const SlurmActivity&) const = default;
};

SlurmActivity activity_in(std::string_view sdiag);

}  // namespace bursar
