#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/events.hpp"
#include "engine/slurm/command.hpp"
#include "engine/slurm/job_reader.hpp"
#include "engine/slurm/snapshot.hpp"

namespace bursar {

// Reports changes to the nodes, and keeps bursar's drains in force in Slurm.
class NodeTracker {
 public:
  void set_drain(const std::string& node, std::optional<std::string> reason) { drains_[node] = std::move(reason); }
  void resume(const std::string& node) { to_resume_.insert(node); }

  // `others` are the jobs that hold nodes and are not bursar's, and `ours` the GPUs that its runs hold on each.
  std::vector<EngineEvent> changes(const std::vector<NodeRow>& nodes, const SlurmConfig& config, JobReader& reader,
                                   const std::vector<const JobRow*>& others, const std::map<std::string, int>& ours);

  SlurmCommands commands(const std::vector<NodeRow>& nodes, Time now);

  [[nodiscard]] bool has(const std::string& node) const { return reported_.contains(node); }

 private:
  std::optional<SlurmCommand> command_for(const NodeRow& node);

  std::map<std::string, NodeSeen> reported_;
  std::map<std::string, std::optional<std::string>> drains_;
  std::set<std::string> to_resume_;
  Pacer pacer_;
};

}  // namespace bursar
