// How the tracker follows one job through a snapshot.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/slurm/comment.hpp"
#include "engine/slurm/tracker.hpp"

namespace bursar {
namespace {

// Slurm keeps the comment with the cancelled job, and shows the message to a waiting srun.
SlurmCommands discard_commands(const std::string& handle, const JobRow& row, const std::string& reason) {
  SlurmCommands commands;
  if (!row.batch) commands.push_back(notify_job(row, reason));
  if (row.address() == handle || handle == row.handles().front()) {
    commands.push_back(update_job(row.address(), {"Comment=" + comment_with_reason(row.comment, reason)}));
  }
  commands.push_back({"scancel", handle});
  return commands;
}

}  // namespace

bool SlurmTracker::Tracked::in_transit() const {
  if (row->phase == JobPhase::starting || row->phase == JobPhase::completing || displaced_since || discarded ||
      new_time_limit || row->marks.own_minutes)
    return true;
  return run && (!run->seen_again || run->near_limit || run->stop || !run->failure.empty());
}

void SlurmTracker::advance(const std::string& handle, Tracked& job, SlurmTurn& turn) {
  const JobRow& row = *job.row;
  const bool first_sight = !std::exchange(job.owner, row.uid);
  if (!needs_return(row, settings_)) {
    job.displaced_since.reset();
  } else if (!job.displaced_since) {
    job.displaced_since = now_;
  }
  if (job.displaced_since && !context_for(job).may_return) {
    turn.wake = std::min(turn.wake, *job.displaced_since + kReturnPause);
  }

  SlurmCommands commands = job.run ? follow_run(handle, job, turn) : SlurmCommands{};
  // A job that came and went between two looks is recorded too. One that ended before the first may have been.
  const bool missed = row.phase == JobPhase::ended && (job.live || job.missed || (first_sight && last_look_));
  job.missed = row.phase == JobPhase::completing && (job.missed || (first_sight && last_look_));
  if (!job.run && row.has_run() && (row.phase == JobPhase::running || missed) && !job.discarded) {
    adopt(handle, job, turn);
    if (job.run) commands = follow_run(handle, job, turn);
  }
  if (!job.run) commands = follow_waiting(handle, job, turn);
  sync_time_limit(handle, job, commands, turn);

  if (job.pacer.allows(commands, now_)) append(turn.commands, commands);
  if (!commands.empty()) turn.wake = std::min(turn.wake, job.pacer.next());
}

SlurmCommands SlurmTracker::follow_run(const std::string& handle, Tracked& job, SlurmTurn& turn) {
  if (!job.run) return {};
  SlurmRun& run = *job.run;
  const bool had_started = run.started;
  run.seen_again = had_started;
  RunStep step = advance_run(run, *job.row, context_for(job));
  std::ranges::move(step.events, std::back_inserter(turn.events));
  turn.wake = std::min(turn.wake, step.wake);
  if (step.stop_step) turn.stop_steps.push_back(std::move(*step.stop_step));
  if (run.started && !had_started && !step.over) just_started_.emplace(run.order.job.id, handle);
  if (!step.over) return std::move(step.commands);

  if (!run.limit.empty()) forbid(*job.row, run.limit);
  job.run.reset();
  job.reported.reset();
  if (job.row->phase == JobPhase::ended) {
    // After some endings the server would have the job wait again, but Slurm is done with it.
    turn.events.emplace_back(JobGone{.handle = handle, .reason = "Slurm ended it as " + job.row->state});
    job.live = false;
  }
  return {};
}

SlurmCommands SlurmTracker::follow_waiting(const std::string& handle, Tracked& job, SlurmTurn& turn) {
  const JobRow& row = *job.row;
  if (row.phase == JobPhase::ended) {
    if (job.live) {
      const bool cancelled = row.state == "CANCELLED";
      turn.events.emplace_back(JobGone{
          .handle = handle, .reason = cancelled ? "it was cancelled in Slurm" : "Slurm ended it as " + row.state});
    }
    job = Tracked{.row = job.row, .owner = job.owner};  // Its owner may yet requeue it.
    return {};
  }
  if (row.phase == JobPhase::completing) return {};
  if (job.discarded) return settings_.shadow ? SlurmCommands{} : discard_commands(handle, row, *job.discarded);
  if (job.displaced_since) {
    return context_for(job).may_return ? return_to_queue(row, handle, settings_) : SlurmCommands{};
  }
  return {};
}

void SlurmTracker::adopt(const std::string& handle, Tracked& job, SlurmTurn& turn) {
  const JobRow& row = *job.row;
  auto nodes = hosts_in(row.nodes);
  std::erase_if(nodes, [&](const std::string& node) { return !nodes_.has(node); });
  if (nodes.empty()) {
    if (std::exchange(job.live, false))
      turn.events.emplace_back(JobGone{.handle = handle, .reason = "it took no GPU node"});
    return;
  }
  job.reported.reset();  // The server may have refused it, and must now record it all the same.
  job.refused = false;
  report(job, describe(handle, job), true, turn);
  if (!job.live) return;
  turn.events.emplace_back(JobStartedOutside{.handle = handle,
                                             .nodes = nodes,
                                             .ago = time_since(row.start, context_for(job)),
                                             .log_location = output_file(row)});
  job.reason = "";
  const Duration grace = snapshot_.config.seconds("KillWait");  // For its time limit.
  job.run = SlurmRun{.order = {.job = {.handle = handle}, .nodes = std::move(nodes), .grace = grace},
                     .started = true,
                     .restarts = row.restarts};
}

void SlurmTracker::sync_time_limit(const std::string& handle, Tracked& job, SlurmCommands& commands,
                                   SlurmTurn& turn) const {
  if (!job.live || job.row->phase >= JobPhase::completing) return;
  follow_time_limit(handle, job, turn);
  // Each change rewrites all of its marks, so this one waits until no other is under way.
  const bool settled = commands.empty() && !job.displaced_since && (!job.run || job.run->started);
  if (job.new_time_limit && settled) commands = give_time_limit(handle, job, turn);
}

// Slurm would let root exceed the site's limits on time, so they are kept here.
SlurmCommands SlurmTracker::give_time_limit(const std::string& handle, Tracked& job, SlurmTurn& turn) const {
  const JobRow& row = *job.row;
  const TimeLimitOrder& order = *job.new_time_limit;
  const bool kept_by_server = options_in_comment(row.comment).id == order.job.id;
  std::int64_t minutes =
      std::max<std::int64_t>(1, whole_minutes(kept_by_server ? order.time_left + order.grace : order.limit));
  LimitLedger limits{snapshot_, settings_.partitions};
  const auto own = row.own_time_limit();
  if (const auto longest = limits.longest_time(row, settings_.partitions.queues_in(row.partition).front());
      longest && own) {
    const Duration most = std::max(*longest, *own);
    minutes = std::min(minutes, whole_minutes(most));
    if (order.time_left > most && own == most) turn.events.emplace_back(TimeLimitSeen{.handle = handle, .limit = most});
  }
  if (own == std::chrono::minutes{minutes}) {
    job.new_time_limit.reset();
    return {};
  }
  Marks marks = row.marks;
  marks.given_minutes = static_cast<int>(minutes);
  marks.overtime_minutes = 0;
  return {update_job(handle, {fmt::format("TimeLimit={}", minutes), marks_change(marks)})};
}

// `scontrol update` may change it at any time. What bursar gave it is no news, even to the next server.
void SlurmTracker::follow_time_limit(const std::string& handle, Tracked& job, SlurmTurn& turn) {
  const JobRow& row = *job.row;
  const auto limit = row.own_time_limit();
  const auto before = std::exchange(job.time_limit, limit);
  if (before && *before == limit) return;
  const auto given = row.marks.given_minutes ? row.marks.given_minutes : options_in_comment(row.comment).given_minutes;
  if (given ? limit != std::chrono::minutes{*given} : before.has_value()) {
    turn.events.emplace_back(TimeLimitSeen{.handle = handle, .limit = limit});
  }
}

JobSeen SlurmTracker::describe(const std::string& handle, const Tracked& job) {
  const JobRow& row = *job.row;
  JobSeen seen = reader_.describe(row);
  seen.handle = handle;
  if (!row.tasks.empty()) seen.array = row.array_id;
  seen.checkpoint_dir = named_checkpoint_dir(row, handle);
  if (settings_.shadow || row.phase != JobPhase::pending) seen.refusal.clear();
  return seen;
}

// A refused job is reported again once its owner has changed it. Until then it takes no part in the site's limits.
bool SlurmTracker::is_still_refused(Tracked& job, const JobSeen& seen, SlurmTurn& turn) const {
  if (!job.refused) return false;
  if (job.reported && std::exchange(job.just_refused, false)) {
    job.reported->held = seen.held;
    job.reported->allowed_nodes = seen.allowed_nodes;
  }
  if (job.reported && same_request(*job.reported, seen)) return true;
  job.refused = false;
  job.reported.reset();
  turn.wake = now_;
  return true;
}

void SlurmTracker::report(Tracked& job, JobSeen seen, bool hold_is_shown, SlurmTurn& turn) {
  if (is_still_refused(job, seen, turn)) return;
  const JobRow& row = *job.row;
  const auto claimed = job.live || !row.tasks.empty() ? std::nullopt : options_in_comment(row.comment).id;
  if (const auto expected = claimed ? expected_.find(*claimed) : expected_.end(); expected != expected_.end()) {
    if (!expected->second.owner && !expected->second.discarded) return;
    if (expected->second.owner.value_or(row.uid) == row.uid) {
      seen.id = claimed;
      job.discarded = std::move(expected->second.discarded);
      expected_.erase(expected);
    }
    if (job.discarded) {
      turn.wake = now_;
      return;
    }
  }
  if (job.reported && same_request(*job.reported, seen)) return;
  if (!seen.held.empty() && !hold_is_shown) {
    tell(seen.handle, {.text = "Held: " + seen.held});
  } else if (job.reported && !job.reported->held.empty() && job.reason.value_or("").starts_with("Held")) {
    tell(seen.handle, {});
  }
  job.reported = seen;
  job.live = true;
  seen.age = std::max(Duration::zero(), snapshot_.taken - row.submitted - std::chrono::seconds{1});
  turn.events.emplace_back(std::move(seen));
}

StepContext SlurmTracker::context_for(const Tracked& job) const {
  std::string closed;
  if (!closed_.empty() && !settings_.shadow) {
    const auto queues = settings_.partitions.queues_in(job.row->partition);
    const auto is_closed = [&](const std::string& queue) { return closed_.contains(queue); };
    if (std::ranges::all_of(queues, is_closed)) closed = closed_.at(queues.front());
  }
  return {.settings = settings_,
          .snapshot = snapshot_,
          .reserved = reserved_,
          .queues = job.queues,
          .now = now_,
          .longest_ago = longest_ago_,
          .closed = std::move(closed),
          .may_return = job.displaced_since && now_ - *job.displaced_since >= kReturnPause};
}

}  // namespace bursar
