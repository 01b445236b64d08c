#include "server/jobs/jobs.hpp"

#include <fmt/core.h>

#include <deque>
#include <utility>

#include "server/jobs/engine_queues.hpp"
#include "server/jobs/job_table.hpp"
#include "server/jobs/runs.hpp"
#include "server/jobs/terms.hpp"
#include "server/server.hpp"
#include "store/facts.hpp"

namespace bursar {

void Jobs::load() {
  Database& db = control_.db();
  next_id_ = JobId{next_job_id(db)};
  for_each_job(db, "WHERE ended_at IS NULL", {}, [&](Job job) {
    ++counts_[job.request.person];
    const JobId id = job.id();
    live_.emplace_hint(live_.end(), id, std::move(job));
  });

  std::optional<std::int64_t> last_program;
  for (const auto& [id, job] : live_) {
    if (job.hold == Hold::none || job.runs > 0) slots_.claim(job);
    if (job.hold == Hold::none || !job.program) continue;
    if (job.program != last_program) gates_.close(*job.program, load_dependencies(db, *job.program), live_);
    last_program = job.program;
    gates_.join(job);
  }
}

void Jobs::restore_queue() {
  for (auto& [id, job] : live_) {
    if (job.state != JobState::queued) continue;
    job.hold = hold_for(job);
    tell_scheduler(job);
  }
  control_.runs().restore_bookings();
}

Job* Jobs::find(JobId id) {
  const auto found = live_.find(id);
  return found == live_.end() ? nullptr : &found->second;
}

int Jobs::count_of(const std::string& person) const {
  const auto found = counts_.find(person);
  return found == counts_.end() ? 0 : found->second;
}

std::vector<JobId> Jobs::accept(Submission submission) {
  const JobId first = next_id_;
  const std::string& person = submission.job.request.person;
  if (submission.grown_tree) open_personal_budget(control_, person, *std::move(submission.grown_tree));
  gates_.close(std::to_underlying(first), submission.dependencies, live_);
  programs_.save(control_.db(), first, person,
                 {.program = std::move(submission.program),
                  .dependencies = std::move(submission.dependencies),
                  .by_administrator = submission.by_administrator});

  std::vector<JobId> ids;
  for (std::size_t place = 0; place < submission.job_count(); ++place) {
    Job job = submission.job;
    job.request.id = next_id_;
    job.program = std::to_underlying(first);
    if (!submission.array_indices.empty()) {
      job.array = ArrayPlace{.id = first, .index = submission.array_indices[place], .limit = submission.array_limit};
    }
    const Job& added = add(std::move(job));
    if (added.hold == Hold::enqueuing) control_.queues().enqueue(added);
    ids.push_back(added.id());
  }
  return ids;
}

Job& Jobs::add(Job job) {
  const JobId id = std::exchange(next_id_, JobId{std::to_underlying(next_id_) + 1});
  Job& added = live_.emplace_hint(live_.end(), id, std::move(job))->second;
  ++counts_[added.request.person];
  gates_.join(added);
  added.hold = hold_for(added);
  if (added.hold == Hold::none) added.eligible = added.request.submitted;
  insert_job(control_.db(), added);
  tell_scheduler(added);
  announce(JobChange::submitted, added);
  return added;
}

Hold Jobs::hold_for(const Job& job) {
  if (job.handle.empty() && control_.has_own_queue(job.cluster)) return Hold::enqueuing;
  if (!job.note.empty()) return Hold::engine;
  if (gates_.holds(job)) return Hold::dependency;
  return slots_.claim(job) ? Hold::none : Hold::array_limit;
}

void Jobs::tell_scheduler(const Job& job) {
  Scheduler& scheduler = control_.scheduler();
  const bool known = scheduler.request(job.id()) != nullptr;
  if (job.is_waiting() && !known) scheduler.restore_job(job.request);
  if (!job.is_waiting() && known) {
    scheduler.withdraw(job.id());
    control_.runs().end_booking(job.id());
  }
}

std::optional<Refusal> Jobs::change(Job& job, Job changed) {
  Scheduler& scheduler = control_.scheduler();
  if (!asks_the_same(changed.request, job.request)) {
    const auto admission = job.is_waiting() ? scheduler.update(changed.request) : scheduler.check(changed.request);
    if (!admission) return admission.error();
    control_.runs().end_booking(job.id());
  }
  job = std::move(changed);
  requeue(job);
  announce(JobChange::updated, job);
  return std::nullopt;
}

void Jobs::requeue(Job& job) {
  job.state = JobState::queued;
  job.hold = hold_for(job);
  if (job.hold == Hold::none && !job.eligible) job.eligible = control_.now();
  update_job(control_.db(), job);
  tell_scheduler(job);
}

void Jobs::cancel(Job& job, StopReason reason) {
  if (job.has_run()) {
    control_.runs().stop(job, std::move(reason));
    return;
  }
  finish(job, {.state = JobState::cancelled, .cause = EndCause::cancelled, .note = std::move(reason.note)});
}

void Jobs::finish(Job& job, const Ending& ending) {
  // A list and not recursion, since a chain of dependencies may be as long as the queue.
  std::deque<std::pair<JobId, Ending>> endings{{job.id(), ending}};
  for (; !endings.empty(); endings.pop_front()) {
    const auto& [id, how] = endings.front();
    Job* ending_job = find(id);
    if (ending_job == nullptr) continue;
    const DependencyGates::Outcome outcome = retire(*ending_job, how);
    for (const JobId doomed : outcome.doomed) {
      endings.emplace_back(doomed,
                           Ending{.state = JobState::cancelled,
                                  .cause = EndCause::dependency,
                                  .note = fmt::format("job {} had to complete first, and {}", to_string(id),
                                                      how.state == JobState::failed ? "failed" : "was cancelled")});
      if (Job* held = find(doomed); held != nullptr && held->has_run()) endings.pop_back();  // Started from outside.
    }
    for (const JobId freed : outcome.freed) {
      if (Job* held = find(freed); held != nullptr && !held->has_run()) requeue(*held);
    }
  }
}

DependencyGates::Outcome Jobs::retire(Job& job, const Ending& ending) {
  const JobId id = job.id();
  job.state = ending.state;
  job.hold = Hold::none;
  job.end_cause = ending.cause;
  job.note = ending.note;
  job.ended = ending.at.value_or(control_.now());
  tell_scheduler(job);
  update_job(control_.db(), job);
  control_.queues().on_end(job);
  announce(JobChange::ended, job);

  DependencyGates::Outcome outcome = gates_.on_end(id, ending.state == JobState::completed);
  if (const std::optional<JobId> next = slots_.release(job)) outcome.freed.push_back(*next);
  if (--counts_[job.request.person] == 0) counts_.erase(job.request.person);
  live_.erase(id);
  return outcome;
}

void Jobs::announce(JobChange change, const Job& job, const RunRecord* run, const RunEnded* report) {
  control_.server().observers().job(control_, JobEvent{.change = change, .job = job, .run = run, .report = report});
}

}  // namespace bursar
