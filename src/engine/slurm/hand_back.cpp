#include "engine/slurm/hand_back.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "engine/slurm/comment.hpp"
#include "engine/slurm/dependents.hpp"
#include "engine/slurm/run_protocol.hpp"
#include "engine/slurm/slurm_client.hpp"
#include "formats/input_error.hpp"

namespace bursar {
namespace {

constexpr Duration kUndoingPause = std::chrono::milliseconds{250};
constexpr Duration kUndoingTimeout = std::chrono::seconds{20};  // Beyond the wait for preempted jobs to end.

// A job that bursar signalled has ended, or will, without having finished.
bool is_half_stopped(const JobRow& row) {
  return row.batch && row.marks.stop_at > Time{} && row.marks.restarts == row.restarts &&
         row.phase != JobPhase::pending && row.state != "CANCELLED";
}

bool is_half_preempted(const JobRow& row) { return is_half_stopped(row) && row.marks.requeue; }

bool is_unsettled(const JobRow& row, const SlurmSettings& settings) {
  return is_half_preempted(row) || needs_return(row, settings) ||
         (row.phase == JobPhase::completing && row.marks.requeue);
}

// A requeue renews the submit time, which Slurm rounds down to a second.
bool was_just_requeued(const JobRow& row, Time now) {
  return row.restarts > 0 && now - row.submitted < kReturnPause + std::chrono::seconds{1};
}

SlurmCommands undo_job(const JobRow& row, const SlurmSettings& settings, Time now) {
  if (row.phase == JobPhase::pending && row.marks.once) return {{"scancel", row.address()}};
  if (needs_return(row, settings)) {
    return was_just_requeued(row, now) ? SlurmCommands{} : return_to_queue(row, row.address(), settings);
  }
  if (is_half_preempted(row)) return {{"scontrol", "requeue", row.address()}};
  // Its shell may be paused. One that is at its time limit is about to be ended by Slurm.
  if (is_half_stopped(row) && row.phase == JobPhase::running && !row.marks.timeout) return {{"scancel", row.address()}};
  if (row.phase == JobPhase::running && row.marks.own_minutes) return {restore_time_limit(row, row.address())};
  if (row.phase == JobPhase::running && row.held && settings.partitions.is_run(row.partition)) {
    return {{"scontrol", "release", row.address()}};  // A job can outlast the upgrade from a server that held it.
  }
  return {};
}

}  // namespace

SlurmCommands undoing_commands(const SlurmSnapshot& snapshot, const SlurmSettings& settings) {
  SlurmCommands commands;
  std::vector<const JobRow*> signalled;
  for (const JobRow& row : snapshot.jobs) {
    append(commands, undo_job(row, settings, snapshot.taken));
    if (is_half_preempted(row)) signalled.push_back(&row);
  }
  for (const JobRow& row : snapshot.jobs) append(commands, guard_dependent(row, signalled));
  return commands;
}

std::size_t hand_back(const SlurmSettings& settings) {
  const SlurmClient client{settings};
  const auto config = client.config();
  if (!config) throw std::runtime_error(config.error());
  SlurmCommands openings;
  for (const PartitionPair& pair : settings.partitions) {
    if (config->partition(pair.queue).empty()) {
      throw InputError(fmt::format("Slurm has no partition {}; name bursar's with --partition", pair.queue));
    }
    openings.push_back({"scontrol", "update", "PartitionName=" + pair.queue, "State=UP"});
  }
  std::string complaint = client.write(openings);
  if (!complaint.empty()) throw std::runtime_error(complaint + "; hand-back needs root");

  const Time deadline = calendar_time() + config->seconds("KillWait") + kUndoingTimeout;
  for (; calendar_time() < deadline; std::this_thread::sleep_for(kUndoingPause)) {
    const auto snapshot = client.snapshot(*config);
    if (!snapshot) throw std::runtime_error(snapshot.error());
    const SlurmCommands commands = undoing_commands(*snapshot, settings);
    complaint = client.write(commands);
    const auto unsettled = [&](const JobRow& row) { return is_unsettled(row, settings); };
    if (!commands.empty() || std::ranges::any_of(snapshot->jobs, unsettled)) continue;

    std::size_t waiting = 0;
    SlurmCommands erasures;
    for (const JobRow& row : snapshot->jobs) {
      if (row.phase != JobPhase::pending || !settings.partitions.has_all(row.partition)) continue;
      waiting += row.handles().size();
      const std::string own = comment_with_reason(row.comment, "");
      if (own != row.comment) erasures.push_back(update_job(row.address(), {"Comment=" + own}));
    }
    static_cast<void>(client.write(erasures));  // Some will have started and ended since.
    return waiting;
  }
  throw std::runtime_error(fmt::format("Slurm has {} again, but some jobs are still held ({}); run this again",
                                       settings.partitions.text(),
                                       complaint.empty() ? "they are still ending" : complaint));
}

}  // namespace bursar
