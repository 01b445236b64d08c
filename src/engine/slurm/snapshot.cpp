#include "engine/slurm/snapshot.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "formats/text.hpp"

namespace bursar {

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
  constexpr std::array kChanges{"Jobs submitted", "Jobs started", "Jobs completed", "Jobs canceled",
                                "Jobs failed",    "_UPDATE_",     "_COMPLETE",      "_KILL_JOB",
                                "_REQUEUE",       "_SUSPEND",     "_REGISTRATION"};
  constexpr std::array kSettings{"Data since", "_PARTITION ", "_RESERVATION ", "_RECONFIGURE", "ACCOUNTING_UPDATE"};
  // sdiag sorts its lines by count, and follows each count with times that change all the time.
  std::vector<std::string_view> lines;
  for (const auto line : split(sdiag.substr(0, sdiag.find("statistics by user")), '\n')) {
    lines.push_back(line.substr(0, line.find("ave_time")));
  }
  std::ranges::sort(lines);

  SlurmActivity activity;
  for (const auto line : lines) {
    const auto is_named = [&](std::string_view change) { return line.contains(change); };
    if (line.contains("REQUEST_UPDATE_JOB ")) {
      activity.job_updates = line;
    } else if (std::ranges::any_of(kSettings, is_named)) {
      activity.settings += line;
    } else if (std::ranges::any_of(kChanges, is_named)) {
      activity.counters += line;
    }
  }
  return activity;
}

}  // namespace bursar
