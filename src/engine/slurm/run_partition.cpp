#include "engine/slurm/run_partition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace bursar {

std::vector<std::string> settings_to_copy(const SlurmConfig& config, const PartitionPair& pair) {
  const Record& queue = config.partition(pair.queue);
  const Record& run = config.partition(pair.run);
  std::vector<std::string> settings;
  for (const char* name : {"QoS", "DefaultTime", "TRESBillingWeights"}) {
    const std::string& value = queue[name];
    if (run.empty() || value.empty() || value == "NONE" || value == run[name]) continue;
    settings.push_back(fmt::format("{}={}", name, value));
  }
  return settings;
}

SlurmCommands copy_settings(const SlurmConfig& config, const GatedPartitions& partitions) {
  SlurmCommands commands;
  for (const PartitionPair& pair : partitions) {
    SlurmCommand command = settings_to_copy(config, pair);
    if (command.empty()) continue;
    command.insert(command.begin(), {"scontrol", "update", "PartitionName=" + pair.run});
    commands.push_back(std::move(command));
  }
  return commands;
}

// The new one has no share, so that nobody's fair share moves, and of the limits only those that it would else inherit.
std::optional<SlurmCommand> add_association(const SlurmSnapshot& snapshot, const JobRow& row,
                                            const PartitionPair& pair) {
  if (!snapshot.accounting) return std::nullopt;
  const Association* queued = snapshot.accounting->association(row.user, row.account, pair.queue);
  if (queued == nullptr || queued->partition.empty()) return std::nullopt;
  const Association* running = snapshot.accounting->association(row.user, row.account, pair.run);
  const auto allows_qos = [&](const Association& each) { return std::ranges::count(each.qos, row.qos) > 0; };
  if (running != nullptr && (allows_qos(*running) || !allows_qos(*queued))) return std::nullopt;

  const bool exists = running != nullptr && !running->partition.empty();
  SlurmCommand command{"sacctmgr", "--immediate", exists ? "modify" : "add", "user"};
  if (exists) command.emplace_back("where");
  command.insert(command.end(), {"Name=" + queued->user, "Cluster=" + snapshot.config.value("ClusterName"),
                                 "Account=" + queued->account, "Partition=" + pair.run});
  command.emplace_back(exists ? "set" : "FairShare=0");
  command.push_back(fmt::format("QOS={}", fmt::join(queued->qos, ",")));
  if (!queued->default_qos.empty()) command.push_back("DefaultQOS=" + queued->default_qos);
  std::string_view last;
  for (const Limit& limit : queued->limits) {
    if (!limit.name.starts_with("Max")) continue;
    if (std::exchange(last, limit.name) == limit.name) {
      command.back() += ',' + limit.text.substr(limit.name.size() + 1);
    } else {
      command.push_back(limit.text);
    }
  }
  return command;
}

}  // namespace bursar
