#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/slurm/slurm_engine.hpp"
#include "engine/slurm/snapshot.hpp"

namespace bursar {

enum class Verdict : std::uint8_t {
  ok,
  advice,   // bursar works, but less well than it could.
  problem,  // bursar cannot keep its rules.
};

std::string_view name_of(Verdict verdict);

struct Finding {
  std::string check;
  Verdict verdict = Verdict::ok;
  std::string found;
  std::string fix;  // Empty when all is well.
};

struct ClusterFacts {
  SlurmConfig config;
  std::vector<NodeRow> nodes;
  std::string partitions;    // As SlurmClient::partitions gives them.
  bool gate_closed = false;  // job_submit.lua refused a trial submission to the run partition.
  bool plugin_is_current = false;
  bool prolog_is_ours = false;  // A PrologSlurmctld is bursar-prolog, or calls it.
  bool has_srun = false;
};

std::vector<Finding> examine(const ClusterFacts& facts, const SlurmSettings& settings);

// Reads the cluster, and changes nothing.
std::vector<Finding> examine_cluster(const SlurmSettings& settings);

}  // namespace bursar
