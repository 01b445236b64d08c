#include "server/jobs/engine_queues.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/explain/sentences.hpp"
#include "server/jobs/job_table.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/runs.hpp"
#include "server/jobs/terms.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr Duration kDiscardsKept = std::chrono::minutes{10};
constexpr Duration kRefusalsKept = std::chrono::days{7};  // An engine need not say that a refused job has gone.
constexpr int kRefusalsRetriedAtOnce = 1000;
constexpr Duration kAgeTolerance = std::chrono::seconds{1};  // Engines count ages in whole seconds.

// What the engine alone knows of any job in its queue.
void take_shape(Job& job, const JobSeen& seen) {
  job.request.nodes = seen.nodes;
  job.request.each = seen.each;
  const auto& kept = job.request.allowed_nodes;
  if (!kept || !seen.allowed_nodes || *kept != *seen.allowed_nodes) job.request.allowed_nodes = seen.allowed_nodes;
  job.note = valid_utf8(seen.held);
}

// What its owner asked for there. A term beyond the limits is cut, since they are not at a prompt to be refused.
// Returns what to tell them of that.
std::string take_terms(Job& job, const JobSeen& seen, const ServerSettings& settings) {
  const Settings& policy = settings.policy;
  JobRequest& request = job.request;
  job.name = valid_utf8(seen.name);
  job.time_limit = seen.time_limit;
  job.checkpoint_dir = valid_utf8(seen.checkpoint_dir);
  request.gpu_type = valid_utf8(seen.gpu_type);
  request.priority = seen.priority;
  request.resume = seen.resume;
  request.restart = settings.restart;
  const Duration asked = seen.min_runtime.value_or(policy.default_min_runtime);
  request.min_runtime = std::min({asked, policy.max_min_runtime, seen.time_limit.value_or(asked)});
  request.grace = std::min(seen.grace.value_or(policy.default_grace), longest_grace(policy, request.min_runtime));
  if (asked <= policy.max_min_runtime) return {};
  return fmt::format("its minimum runtime is cut to {}, the most allowed", format_duration(policy.max_min_runtime));
}

// The job's budget, or why it may not have the one that it names.
std::expected<BudgetId, std::string> budget_for(Control& control, const JobSeen& seen, bool observed) {
  const std::string person = valid_utf8(seen.person);
  const BudgetWish wish{
      .person = person, .budget = seen.budget, .within = seen.budget_within, .is_account = true, .observed = observed};
  BudgetChoice choice;
  try {
    choice = choose_budget(control, wish);
  } catch (const InputError& error) {
    return std::unexpected{error.what()};
  } catch (const Denied& error) {
    return std::unexpected{error.what()};
  }
  if (choice.grown_tree) open_personal_budget(control, person, *std::move(choice.grown_tree));
  return choice.budget;
}

bool would_be_accepted(Control& control, const std::string& cluster, const JobSeen& seen) {
  const auto budget = budget_for(control, seen, false);
  if (!budget) return false;
  Job job{.request = {.id = control.jobs().next_id(), .person = valid_utf8(seen.person), .clusters = {cluster}}};
  job.request.budget = *budget;
  take_shape(job, seen);
  take_terms(job, seen, *control.server().settings());
  return control.scheduler().check(job.request).has_value();
}

}  // namespace

void EngineQueues::restore() {
  for (const auto& [id, job] : control_.live_jobs()) {
    if (!job.handle.empty()) by_handle_[{job.cluster, job.handle}] = id;
  }
}

void EngineQueues::repeat_orders(std::string_view cluster) {
  for (const auto& [id, job] : control_.live_jobs()) {
    if (job.cluster == cluster && awaits_handle(job)) enqueue(job);
  }
  control_.db().query("SELECT job, handle, reason FROM discards WHERE cluster = ?", {cluster}, [&](const Row& row) {
    JobRef job;
    std::string reason;
    row.read(job.id, job.handle, reason);
    control_.order(cluster, [job, reason](Engine& engine) { engine.discard(job, reason, Discard::cancelled); });
  });
}

Job* EngineQueues::find(const std::string& cluster, const std::string& handle) const {
  const auto found = by_handle_.find({cluster, handle});
  return found == by_handle_.end() ? nullptr : control_.jobs().find(found->second);
}

bool EngineQueues::awaits_handle(const Job& job) const {
  return job.handle.empty() && control_.has_own_queue(job.cluster);
}

void EngineQueues::seen(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed) {
  refused_.erase({cluster, seen.handle});
  if (Job* job = find(cluster, seen.handle)) {
    change(*job, seen, observed);
  } else if (!observed && discard_again(cluster, seen, submitted)) {
    return;
  } else if (seen.id) {
    enqueued(cluster, *seen.id, seen);
  } else {
    add(cluster, seen, submitted, observed);
  }
}

void EngineQueues::enqueued(const std::string& cluster, JobId id, const JobSeen& seen) {
  Job* job = control_.jobs().find(id);
  if (job == nullptr || job->cluster != cluster || !job->handle.empty()) {
    // It ended while the engine was creating it, or this is a second copy.
    control_.order(cluster, [ref = JobRef{.id = id, .handle = seen.handle}](Engine& engine) {
      engine.discard(ref, "bursar no longer has this job", Discard::cancelled);
    });
    return;
  }
  job->handle = seen.handle;
  by_handle_[{cluster, seen.handle}] = id;
  if (job->has_run()) {
    update_job(control_.db(), *job);
    control_.runs().give_orders(*job);
  } else {
    change(*job, seen, false);
  }
}

void EngineQueues::add(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed) {
  Job job{.request = {.id = control_.jobs().next_id(),
                      .person = valid_utf8(seen.person),
                      .submitted = submitted,
                      .clusters = {cluster}},
          .uid = seen.uid,
          .cluster = cluster,
          .handle = seen.handle};
  take_shape(job, seen);
  std::vector<std::string> remarks{take_terms(job, seen, *control_.server().settings())};

  std::string refusal = observed ? "" : seen.refusal;
  const auto budget = budget_for(control_, seen, observed);
  if (budget) job.request.budget = *budget;
  if (!budget && refusal.empty()) refusal = budget.error();
  if (refusal.empty() && !observed) {
    const auto admission = control_.scheduler().check(job.request);
    if (admission) append_warnings(remarks, control_, job, *admission);
    if (!admission) refusal = admission.error().message;
  }

  // A refused job is recorded too, so that its owner can look up why. The hold keeps it from the Scheduler.
  if (!refusal.empty()) job.note = "refused";
  by_handle_[{cluster, seen.handle}] = job.id();
  Job& added = control_.jobs().add(std::move(job));
  if (!refusal.empty()) {
    refuse(added, seen, refusal);
    return;
  }
  for (const std::string& remark : remarks) {
    if (remark.empty()) continue;
    control_.order(cluster, [ref = added.ref(), remark](Engine& engine) { engine.tell(ref, {"note", remark}); });
  }
}

void EngineQueues::change(Job& job, const JobSeen& seen, bool observed) {
  if (job.has_run()) return;
  std::string refusal = observed ? "" : seen.refusal;
  Job changed = job;
  take_shape(changed, seen);
  if (!job.program) {
    take_terms(changed, seen, *control_.server().settings());
    const auto budget = budget_for(control_, seen, observed);
    if (budget) changed.request.budget = *budget;
    // Once a job has run, a renamed budget or a change of members does not cost it its place.
    if (!budget && refusal.empty() && job.runs == 0 && !observed) refusal = budget.error();
    if (changed.request.budget != job.request.budget) changed.request.first = false;
  }
  if (refusal.empty()) {
    const bool same = asks_the_same(changed.request, job.request) && changed.note == job.note &&
                      changed.name == job.name && changed.checkpoint_dir == job.checkpoint_dir &&
                      changed.time_limit == job.time_limit && job.hold != Hold::enqueuing;
    const std::optional<Refusal> refused = same ? std::nullopt : control_.jobs().change(job, std::move(changed));
    if (refused && !observed) refusal = refused->message;
  }
  if (!refusal.empty()) refuse(job, seen, refusal);
}

void EngineQueues::refuse(Job& job, const JobSeen& seen, const std::string& reason) {
  if (seen.refusal.empty() && !job.program) {
    refused_[{job.cluster, job.handle}] = {.id = job.id(), .seen = seen, .at = control_.now()};
  }
  control_.jobs().finish(job, {.cause = EndCause::refused, .note = valid_utf8(reason)});
}

void EngineQueues::retry_refused() {
  auto each = refused_.lower_bound(next_retry_);
  for (int looked = 0; each != refused_.end() && looked < kRefusalsRetriedAtOnce; ++looked) {
    const std::string& cluster = each->first.first;
    const Refused& refused = each->second;
    const bool expired = control_.now() - refused.at > kRefusalsKept;
    const bool retry = !expired && would_be_accepted(control_, cluster, refused.seen);
    if (retry) {
      control_.order(cluster, [ref = JobRef{.id = refused.id, .handle = refused.seen.handle}](Engine& engine) {
        engine.tell(ref, {"retry", "It was refused, and is being tried again."});
      });
    }
    each = expired || retry ? refused_.erase(each) : std::next(each);
  }
  next_retry_ = each == refused_.end() ? Place{} : each->first;
}

void EngineQueues::gone(const std::string& cluster, const JobGone& gone) {
  refused_.erase({cluster, gone.handle});
  control_.db().execute("DELETE FROM discards WHERE handle = ? AND cluster = ?", {gone.handle, cluster});
  Job* job = gone.id ? control_.jobs().find(*gone.id) : find(cluster, gone.handle);
  if (job == nullptr) return;
  const JobId id = job->id();
  const bool never_enqueued = job->handle.empty();
  const Ending ending{.state = never_enqueued ? JobState::failed : JobState::cancelled,
                      .cause = never_enqueued ? EndCause::refused : EndCause::left_queue,
                      .note = valid_utf8(gone.reason)};
  drop_handle(*job);
  if (job->has_run()) {
    // It went between bursar's decision and the engine's hearing of it.
    const RunEnding how = never_enqueued ? RunEnding::start_failed : RunEnding::cancelled;
    control_.runs().ended({.job = id, .run = job->runs, .ending = how, .note = gone.reason}, control_.now());
    job = control_.jobs().find(id);
  }
  if (job != nullptr) control_.jobs().finish(*job, ending);
}

void EngineQueues::enqueue(const Job& job) {
  if (!job.program) return;
  StoredProgram stored = load_program(control_.db(), *job.program);
  EnqueueOrder order{.request = job.request,
                     .budget = budget_path(control_, job.request.budget),
                     .program = program_for(job, std::move(stored.program)),
                     .time_limit = job.time_limit,
                     .administrator = stored.by_administrator};
  control_.order(job.cluster, [&control = control_, order = std::move(order)](Engine& engine) {
    if (control.live_job(order.request.id) != nullptr) engine.enqueue(order);
  });
}

void EngineQueues::drop_handle(const Job& job) { by_handle_.erase({job.cluster, job.handle}); }

void EngineQueues::on_end(const Job& job) {
  if (by_handle_.erase({job.cluster, job.handle}) > 0) discard(job);
}

void EngineQueues::discard(const Job& job) {
  // A refused job may be mended where it is, and then comes back as a new one.
  const bool refused = job.end_cause == EndCause::refused;
  const std::string reason = job.note.empty() ? fmt::format("{} in bursar", name_of(job.state)) : job.note;
  if (!refused) {
    control_.db().execute("INSERT INTO discards (job, cluster, handle, reason, ended_at) VALUES (?, ?, ?, ?, ?)",
                          {job.id(), job.cluster, job.handle, reason, control_.now()});
  }
  control_.order(job.cluster, [ref = job.ref(), reason, refused](Engine& engine) {
    engine.discard(ref, reason, refused ? Discard::refused : Discard::cancelled);
  });
}

bool EngineQueues::discard_again(const std::string& cluster, const JobSeen& seen, Time submitted) {
  bool found = false;
  control_.db().query("SELECT job, reason FROM discards WHERE handle = ? AND cluster = ? AND ended_at >= ?",
                      {seen.handle, cluster, submitted - kAgeTolerance}, [&](const Row& row) {
                        found = true;
                        control_.order(cluster, [ref = JobRef{.id = row.get<JobId>(0), .handle = seen.handle},
                                                 reason = row.get<std::string>(1)](Engine& engine) {
                          engine.discard(ref, reason, Discard::cancelled);
                        });
                      });
  return found;
}

void EngineQueues::forget_old_discards() {
  for (const auto& [name, cluster] : control_.clusters()) {
    if (!cluster.synced || !cluster.condition.trouble.empty()) continue;
    const Time before = control_.now() - kDiscardsKept;
    if (control_.db().scalar<int>("SELECT 1 FROM discards WHERE cluster = ? AND ended_at < ? LIMIT 1",
                                  {name, before})) {
      control_.db().execute("DELETE FROM discards WHERE cluster = ? AND ended_at < ?", {name, before});
    }
  }
}

}  // namespace bursar
