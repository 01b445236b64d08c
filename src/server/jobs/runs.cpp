#include "server/jobs/runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "server/jobs/engine_queues.hpp"
#include "server/jobs/job_table.hpp"
#include "server/jobs/jobs.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr int kMostFailedStarts = 10;

// An engine enforces the limit of a job that was submitted to it.
std::optional<Time> time_limit_of(const Job& job, const Run& run) {
  if (!job.time_limit || !job.program || !run.started) return std::nullopt;
  return run.start + *job.time_left();
}

bool is_final(const std::optional<Stop>& stop) { return stop && !requeues(stop->reason.cause); }

}  // namespace

void Runs::restore() {
  for (RunRecord& run : unended_runs(control_.db())) {
    const Job& job = job_of(run);
    if (control_.engine(run.cluster) == nullptr) {
      throw InputError{
          fmt::format("job {} runs on cluster {}, which is not configured: put the cluster back until it ends",
                      to_string(run.job), in_quotes(run.cluster))};
    }
    control_.scheduler().restore_run(job.request, run);
    if (const std::optional<Time> limit = time_limit_of(job, run)) limits_.emplace(*limit, run.job);
    live_.emplace(job.id(), std::move(run));
  }
}

void Runs::restore_bookings() {
  for (const Booking& booking : load_bookings(control_.db())) {
    booked_.insert(booking.job);
    const Job* job = control_.live_job(booking.job);
    const auto exists = [&](const std::string& node) { return control_.scheduler().node(node).has_value(); };
    if (job != nullptr && job->is_waiting() && std::ranges::all_of(booking.nodes, exists)) {
      control_.scheduler().restore_booking(booking);
    }
  }
}

const RunRecord* Runs::find(JobId job) const {
  const auto found = live_.find(job);
  return found == live_.end() ? nullptr : &found->second;
}

RunRecord* Runs::current(JobId job, int number) {
  const auto found = live_.find(job);
  return found == live_.end() || found->second.number != number ? nullptr : &found->second;
}

Job& Runs::job_of(const Run& run) const {
  Job* job = control_.jobs().find(run.job);
  if (job == nullptr) throw StoreError{fmt::format("job {} has ended, but its run has not", to_string(run.job))};
  return *job;
}

void Runs::carry_out(const Plan& plan) {
  Database& db = control_.db();
  shares_.save(db, plan.shares);
  for (const CapacityStep& step : plan.capacity) save_step(db, step);
  for (const Booking& booking : plan.bookings) {
    if (booking.nodes.empty() || !control_.scheduler().booking(booking.job)) {
      end_booking(booking.job);
    } else {
      booked_.insert(booking.job);
      save_booking(db, booking);
    }
  }
  for (const Run& run : plan.starts) {
    Job& job = job_of(run);
    begin(job, run);
    // A job that could have gone to several clusters enters an engine's queue only once it is known which.
    if (control_.queues().awaits_handle(job)) control_.queues().enqueue(job);
    give_orders(job);
  }
  for (const Run& stopped : plan.stops) {
    RunRecord* run = current(stopped.job, stopped.number);
    if (run != nullptr) follow_stop(*run);
  }
}

void Runs::collect_stops() {
  for (auto& [id, run] : live_) follow_stop(run);
}

RunRecord& Runs::begin(Job& job, const Run& run) {
  end_booking(job.id());
  RunRecord& record = live_[job.id()];
  static_cast<Run&>(record) = run;
  job.state = JobState::running;
  job.hold = Hold::none;
  job.eligible = std::min(job.eligible.value_or(run.start), run.start);
  job.note.clear();
  job.runs = run.number;
  job.cluster = run.cluster;
  job.request.clusters = {run.cluster};
  job.exit_code.reset();
  save_run(control_.db(), record);
  update_job(control_.db(), job);
  control_.jobs().announce(JobChange::launched, job, &record);
  return record;
}

void Runs::end_booking(JobId job) {
  if (booked_.erase(job) > 0) drop_booking(control_.db(), job);
}

void Runs::stop(Job& job, StopReason reason) {
  control_.scheduler().stop(job.id(), std::move(reason));
  follow_stop(live_.at(job.id()));
}

// Stores and orders the run's stop, if the Scheduler has one that is new.
void Runs::follow_stop(RunRecord& run) {
  const Run decided = control_.scheduler().run(run.job).value_or(run);
  if (decided.stop == run.stop && decided.refunded == run.refunded) return;
  Job& job = job_of(run);
  static_cast<Run&>(run) = decided;
  save_run(control_.db(), run);
  order_stop(job, run);
  if (job.state == JobState::stopping) return;
  job.state = JobState::stopping;
  update_job(control_.db(), job);
  control_.jobs().announce(JobChange::stopping, job, &run);
}

bool Runs::enforce_time_limits() {
  bool stopped = false;
  while (next_time_limit() <= control_.now()) {
    const RunRecord& run = live_.at(limits_.extract(limits_.begin()).value().second);
    if (is_final(run.stop)) continue;
    stop(job_of(run), {.cause = StopCause::time_limit});
    stopped = true;
  }
  return stopped;
}

void Runs::started(const RunStarted& event, Time at) {
  RunRecord* run = current(event.job, event.run);
  if (run == nullptr || run->started) return;
  control_.scheduler().started(event.job, std::max(at, run->start));
  run->devices = event.devices;
  if (!event.checkpoint_dir.empty()) job_of(*run).checkpoint_dir = valid_utf8(event.checkpoint_dir);
  record_start(job_of(*run), *run, event.log_location);
}

void Runs::record_start(Job& job, RunRecord& run, const std::string& log_location) {
  const Run began = control_.scheduler().run(job.id()).value_or(run);
  run.start = began.start;
  run.started = true;
  run.protected_until = began.protected_until;
  save_run(control_.db(), run);
  if (!job.started) job.started = run.start;
  if (!log_location.empty()) job.log_location = valid_utf8(log_location);
  update_job(control_.db(), job);
  if (const std::optional<Time> limit = time_limit_of(job, run)) limits_.emplace(*limit, job.id());
  control_.jobs().announce(JobChange::started, job, &run);
}

void Runs::adopt(Job& job, const JobStartedOutside& event, Time at) {
  if (job.has_run()) return;
  Scheduler& scheduler = control_.scheduler();
  if (!job.is_waiting()) scheduler.restore_job(job.request);
  RunRecord& run = begin(job, scheduler.adopt(job.id(), event.nodes, std::max(at, job.request.submitted)));
  record_start(job, run, event.log_location);
}

// Gives the Scheduler a reason for an end that began in the engine.
void Runs::explain_ending(const RunRecord& run, const RunEnded& event) {
  const auto stop_for = [&](StopCause cause, std::string_view otherwise = "") {
    control_.scheduler().stop(run.job,
                              {.cause = cause, .note = valid_utf8(event.note.empty() ? otherwise : event.note)});
  };
  const std::optional<Stop> stop = control_.scheduler().run(run.job).value_or(run).stop;
  if (is_final(stop)) return;
  if (event.ending == RunEnding::cancelled) stop_for(StopCause::cancelled);
  if (event.ending == RunEnding::time_limit) stop_for(StopCause::time_limit);
  if (stop) return;
  if (event.ending == RunEnding::node_failed) stop_for(StopCause::node_failed);
  if (event.ending == RunEnding::start_failed) stop_for(StopCause::start_failed);
  if (event.ending == RunEnding::stopped && event.asked_to_requeue) stop_for(StopCause::requested);
  if (event.ending == RunEnding::stopped && !event.asked_to_requeue)
    stop_for(StopCause::administrator, "it was stopped outside bursar");
}

void Runs::ended(const RunEnded& event, Time at) {
  if (current(event.job, event.run) == nullptr) return;
  RunRecord run = std::move(live_.extract(event.job).mapped());
  Job& job = job_of(run);
  if (const std::optional<Time> limit = time_limit_of(job, run)) limits_.erase({*limit, job.id()});
  explain_ending(run, event);

  // When a node dies, the other ranks of its gang may fail before they are told to stop.
  const bool lost_a_node = run.stop && run.stop->reason.cause == StopCause::node_failed && event.exit_code != 0;
  const RunEnding ending = event.ending == RunEnding::exited && lost_a_node ? RunEnding::node_failed : event.ending;
  Scheduler& scheduler = control_.scheduler();
  at = std::max(at, run.start);
  static_cast<Run&>(run) = scheduler.ended(job.id(), at, ending == RunEnding::exited);
  // The engine knows better when the signal was sent, and may have sent it while the server was down.
  if (run.stop && event.stop_report) run.stop->at = std::max(run.start, at - event.stop_report->lasted);
  if (run.stop) run.stop->at = std::min(run.stop->at, at);
  run.ending = name_of(ending);
  run.exit_code = event.exit_code;
  run.note = valid_utf8(event.note);
  save_run(control_.db(), run);

  job.request.past_runs = job.runs;
  if (run.started) job.worked += run.end.value_or(at) - run.start;
  settle(job, run, event, ending, scheduler.request(job.id()) != nullptr);
}

bool Runs::keeps_failing_to_start(const Job& job) const {
  return control_.db().scalar<int>("SELECT COUNT(*) FROM runs WHERE job = ? AND number > ? AND ending = 'start_failed'",
                                   {job.id(), job.runs - kMostFailedStarts}) == kMostFailedStarts;
}

// Queues the job again, or ends it.
void Runs::settle(Job& job, const RunRecord& run, const RunEnded& report, RunEnding ending, bool waits_again) {
  const StopReason reason = run.stop ? run.stop->reason : StopReason{.cause = StopCause::start_failed};
  const bool exited = ending == RunEnding::exited;
  // As under Slurm, where that is how Lightning and submitit outlive a time limit.
  const bool renewed = report.asked_to_requeue && job.request.resume && !exited;
  if (renewed) job.limit_from = job.worked;
  const bool out_of_time = job.program && job.time_limit && job.time_left() <= Duration{};
  std::optional<Ending> end;
  if (run.stop && reason.cause == StopCause::cancelled) {
    end = Ending{.state = JobState::cancelled, .cause = EndCause::cancelled, .note = reason.note};
  } else if (exited && run.exit_code == 0) {
    end = Ending{.state = JobState::completed};
  } else if (exited && (job.failures >= job.retries || out_of_time)) {
    end = Ending{.note = run.note};
  } else if (!exited && !renewed && (reason.cause == StopCause::time_limit || out_of_time)) {
    end = Ending{.cause = EndCause::time_limit};
  } else if (!exited && !renewed && !waits_again) {
    end = Ending{.cause = EndCause::not_resumed, .note = reason.note};
  } else if (ending == RunEnding::start_failed && keeps_failing_to_start(job)) {
    end = Ending{.cause = EndCause::start_failed, .note = run.note};
  }

  Jobs& jobs = control_.jobs();
  if (end) {
    job.exit_code = run.exit_code;
    job.state = end->state;
    end->at = run.end;
    jobs.announce(JobChange::run_ended, job, &run, &report);
    // After these the engine may have queued it again, not knowing that it was to end.
    if (ending != RunEnding::stopped && ending != RunEnding::node_failed && ending != RunEnding::start_failed) {
      control_.queues().drop_handle(job);
    }
    jobs.finish(job, *end);
    return;
  }
  if (exited) {
    ++job.failures;
    control_.queues().drop_handle(job);
    job.handle.clear();
  }
  jobs.requeue(job);
  if (job.hold == Hold::enqueuing) control_.queues().enqueue(job);
  jobs.announce(JobChange::run_ended, job, &run, &report);
}

}  // namespace bursar
