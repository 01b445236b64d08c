#pragma once

// A job leaves behind, when it is moved, whatever the site has tied to its queue. These commands give the run partition
// the same.

#include <optional>
#include <string>
#include <vector>

#include "engine/slurm/command.hpp"
#include "engine/slurm/partitions.hpp"
#include "engine/slurm/snapshot.hpp"

namespace bursar {

// Those of its QOS, default time and billing weights that the queue has and the run partition lacks, as NAME=VALUE.
std::vector<std::string> settings_to_copy(const SlurmConfig& config, const PartitionPair& pair);

SlurmCommands copy_settings(const SlurmConfig& config, const GatedPartitions& partitions);

// Slurm refuses to move a job whose association names the queue, until its owner has one that covers the run partition
// and the job's QOS. Empty if they have.
std::optional<SlurmCommand> add_association(const SlurmSnapshot& snapshot, const JobRow& row,
                                            const PartitionPair& pair);

}  // namespace bursar
