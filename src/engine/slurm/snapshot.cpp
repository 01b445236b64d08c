#include "engine/slurm/snapshot.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "formats/text.hpp"

namespace bursar {

SlurmConfig::SlurmConfig(std::string_view config, std::string_view topology) {
  for (const auto line : split(config, '\n')) {
    const auto equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    values_.emplace(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)));
  }
  for (const auto line : split(topology, '\n')) {
    const auto words = split_list(line, " ");
    const bool leaf = line.starts_with("BlockName=") || (line.starts_with("SwitchName=") && line.contains(" Level=0 "));
    for (const auto& word : words) {
      if (!leaf || !word.starts_with("Nodes=")) continue;
      for (const auto& host : hosts_in(split(word, '=').back())) racks_.emplace(host, split(words.front(), '=').back());
    }
  }
}

std::string SlurmConfig::value(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() || found->second == "(null)" ? "" : found->second;
}

bool SlurmConfig::mentions(std::string_view name, std::string_view word) const {
  return lowercase(value(name)).contains(word);
}

Duration SlurmConfig::seconds(std::string_view name) const {
  return std::chrono::seconds{count_in(split(value(name), ' ').front())};
}

std::string SlurmConfig::rack_of(const std::string& node) const {
  const auto found = racks_.find(node);
  return found == racks_.end() ? "" : found->second;
}

// From 24.05 there can be several, shown as PrologSlurmctld[0] and so on.
std::vector<std::string> SlurmConfig::controller_prologs() const {
  std::vector<std::string> paths;
  for (const auto& [name, path] : values_) {
    if (split(name, '[').front() == "PrologSlurmctld" && !value(name).empty()) paths.push_back(path);
  }
  return paths;
}

SlurmSnapshot refreshed(SlurmSnapshot snapshot, PartialSnapshot partial) {
  snapshot.taken = partial.taken;
  snapshot.nodes = std::move(partial.nodes);
  std::erase_if(snapshot.jobs, [&](const JobRow& row) { return partial.families.contains(row.array_id); });
  for (JobRow& row : snapshot.jobs) row.fresh = false;
  std::ranges::sort(partial.jobs, {}, &JobRow::place);
  const auto kept = std::ssize(snapshot.jobs);
  std::ranges::move(partial.jobs, std::back_inserter(snapshot.jobs));
  std::ranges::inplace_merge(snapshot.jobs, snapshot.jobs.begin() + kept, {}, &JobRow::place);
  return snapshot;
}

std::optional<bool> partition_is_up(const std::vector<NodeRow>& nodes, std::string_view partition) {
  const auto node = std::ranges::find(nodes, partition, &NodeRow::partition);
  return node == nodes.end() ? std::nullopt : std::optional{node->partition_up};
}

SlurmActivity activity_in(std::string_view sdiag) {
  constexpr std::array kChanges{"Jobs submitted", "Jobs started",  "Jobs completed", "Jobs canceled", "Jobs failed",
                                "_UPDATE_",       "_COMPLETE",     "_KILL_JOB",      "_REQUEUE",      "_SUSPEND",
                                "_REGISTRATION",  "_RESERVATION ", "_RECONFIGURE"};
  // sdiag sorts its lines by count, and follows each count with times that change all the time.
  std::vector<std::string_view> lines;
  for (const auto line : split(sdiag.substr(0, sdiag.find("statistics by user")), '\n')) {
    lines.push_back(line.substr(0, line.find("ave_time")));
  }
  std::ranges::sort(lines);

  SlurmActivity activity;
  for (const auto line : lines) {
    if (line.contains("REQUEST_UPDATE_JOB ")) {
      activity.job_updates = line;
    } else if (std::ranges::any_of(kChanges, [&](std::string_view change) { return line.contains(change); })) {
      activity.counters += line;
    }
  }
  return activity;
}

}  // namespace bursar
