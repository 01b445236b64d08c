#include "server/control/engine_queues.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/control/control.hpp"
#include "server/control/jobs.hpp"
#include "server/control/runs.hpp"
#include "server/jobs/program_records.hpp"
#include "server/jobs/programs.hpp"
#include "server/jobs/terms.hpp"
#include "server/reservations/jobs_in_reservations.hpp"
#include "server/runtime/sentences.hpp"

namespace bursar {
namespace {

constexpr Duration kDiscardsKept = std::chrono::minutes{10};
constexpr Duration kRefusalsKept = std::chrono::days{7};  // An engine need not say that a refused job has gone.
constexpr int kRefusalsRetriedAtOnce = 1000;
constexpr Duration kAgeTolerance = std::chrono::seconds{1};  // Engines count ages in whole seconds.

// What the engine alone knows of any job in its queue.
void take_shape(JobSpec& job, const JobSeen& seen) {
  job.request.nodes = seen.nodes;
  job.request.each = seen.each;
  job.request.gpu_memory_mib = seen.gpu_memory_mib;
  job.request.roles = seen.roles;
  job.request.idle_only = seen.idle_only;
  const auto& kept = job.request.allowed_nodes;
  if (!kept || !seen.allowed_nodes || *kept != *seen.allowed_nodes) job.request.allowed_nodes = seen.allowed_nodes;
}

// What its owner asked for there. A term beyond the limits is cut, since they are not at a prompt to be refused.
// Returns what to tell them of that.
std::string take_terms(JobSpec& job, const JobSeen& seen, const ServerSettings& settings) {
  JobRequest& request = job.request;
  const Settings policy = policy_for(settings.policy, request.clusters);
  job.name = valid_utf8(seen.name);
  job.by_namespace = !seen.budget_within.empty();
  job.time_limit = seen.time_limit;
  job.checkpoint_dir = valid_utf8(seen.checkpoint_dir);
  request.gpu_type = valid_utf8(seen.gpu_type);
  request.priority = seen.priority;
  request.resume = seen.resume;
  const bool too_long = seen.min_runtime > policy.max_min_runtime;
  set_terms(job, {.min_runtime = too_long ? policy.max_min_runtime : seen.min_runtime, .grace = seen.grace}, settings);
  if (!too_long) return {};
  return fmt::format("its minimum runtime is cut to {}, the most allowed", format_duration(policy.max_min_runtime));
}

// Gives the job the budget and the reservation that it names. Returns why it may not have them, and changes nothing
// then.
std::string take_funding(JobContext& context, JobSpec& job, const JobSeen& seen, bool observed) {
  const std::string person = valid_utf8(seen.person);
  const BudgetWish wish{
      .person = person, .budget = seen.budget, .within = seen.budget_within, .is_account = true, .observed = observed};
  JobSpec funded = job;
  funded.reservation_name = observed ? "" : valid_utf8(seen.reservation);
  BudgetChoice choice;
  try {
    // The reservation that gave it its budget may have ended since.
    const bool keeps_budget =
        job.request.reservation && funded.reservation_name == job.reservation_name && wish.budget.empty();
    choice = keeps_budget ? BudgetChoice{job.request.budget} : choose_budget_in(context, wish, funded.reservation_name);
    funded.request.budget = choice.budget;
    rejoin_reservation(context, funded, job);
  } catch (const InputError& error) {
    return error.what();
  } catch (const Denied& error) {
    return error.what();
  }
  if (choice.to_open) open_personal_budget(context, person, *std::move(choice.to_open));
  job = std::move(funded);
  return {};
}

bool would_be_accepted(Control& control, const std::string& cluster, const JobSeen& seen) {
  JobSpec job{.request = {.id = control.jobs().next_id(), .person = valid_utf8(seen.person), .clusters = {cluster}}};
  if (!take_funding(control, job, seen, false).empty()) return false;
  take_shape(job, seen);
  take_terms(job, seen, *control.settings());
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
  for (PendingDiscard& each : discards_on(control_.db(), cluster)) order_discard(cluster, std::move(each));
}

const Job* EngineQueues::find(const std::string& cluster, const std::string& handle) const {
  const auto found = by_handle_.find({cluster, handle});
  return found == by_handle_.end() ? nullptr : control_.jobs().find(found->second);
}

bool EngineQueues::awaits_handle(const Job& job) const {
  return job.handle.empty() && job.hold != Hold::restored && control_.has_own_queue(job.cluster);
}

void EngineQueues::seen(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed) {
  refused_.erase({cluster, seen.handle});
  if (const Job* job = find(cluster, seen.handle)) {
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
  const Job* job = control_.live_job(id);
  if (job == nullptr || job->cluster != cluster || !job->handle.empty()) {
    // It ended while the engine was creating it, or this is a second copy.
    order_discard(cluster, {.job = {.id = id, .handle = seen.handle}, .reason = "bursar no longer has this job"});
    return;
  }
  by_handle_[{cluster, seen.handle}] = id;
  control_.jobs().apply(id, event::Enqueued{seen.handle});
  change(*job, seen, false);
}

void EngineQueues::add(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed) {
  const JobId id = control_.jobs().next_id();
  JobSpec spec{.request = {.id = id, .person = valid_utf8(seen.person), .submitted = submitted, .clusters = {cluster}},
               .uid = seen.uid,
               .engine_array = valid_utf8(seen.array)};
  take_shape(spec, seen);
  std::vector<std::string> remarks{take_terms(spec, seen, *control_.settings())};

  std::string refusal = observed ? "" : seen.refusal;
  const std::string unfunded = take_funding(control_, spec, seen, observed);
  if (refusal.empty()) refusal = unfunded;
  if (refusal.empty() && !observed) {
    const auto admission = control_.scheduler().check(spec.request);
    if (admission) append_warnings(remarks, control_.budgets(), spec.request, *admission);
    if (!admission) refusal = admission.error().message;
  }

  // A refused job is recorded too, so that its owner can look up why. The hold keeps it from the Scheduler.
  by_handle_[{cluster, seen.handle}] = id;
  control_.jobs().add({std::move(spec), {.cluster = cluster, .handle = seen.handle}},
                      refusal.empty() ? seen.held : refusal);
  const Job& added = *control_.live_job(id);
  if (!refusal.empty()) {
    refuse(added, seen, refusal);
    return;
  }
  for (const std::string& remark : remarks) {
    if (remark.empty()) continue;
    control_.order(cluster, [ref = added.ref(), remark](Engine& engine) { engine.tell(ref, {"note", remark}); });
  }
}

void EngineQueues::change(const Job& job, const JobSeen& seen, bool observed) {
  if (job.has_run()) return;
  std::string refusal = observed ? "" : seen.refusal;
  JobSpec spec = job.spec();
  take_shape(spec, seen);
  if (!job.program) {
    take_terms(spec, seen, *control_.settings());
    const std::string unfunded = take_funding(control_, spec, seen, observed);
    // Once a job has run, a renamed budget does not cost it its place. A former member's job is only held.
    const bool keeps_place = observed || job.runs > 0 || control_.jobs().owner_has_left_budget(job);
    if (refusal.empty() && !keeps_place) refusal = unfunded;
    if (spec.request.budget != job.request.budget) spec.request.first = false;
  }
  if (refusal.empty()) {
    const std::optional<Refusal> refused =
        control_.jobs().change(job, {.spec = std::move(spec), .engine_hold = seen.held});
    if (refused && !observed) refusal = refused->message;
  }
  if (!refusal.empty()) refuse(job, seen, refusal);
}

void EngineQueues::refuse(const Job& job, const JobSeen& seen, const std::string& reason) {
  if (seen.refusal.empty() && !job.program) {
    refused_[{job.cluster, job.handle}] = {.id = job.id(), .seen = seen, .at = control_.now()};
  }
  control_.jobs().apply(job.id(), event::Refused{reason});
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
  drop_discard(control_.db(), cluster, gone.handle);
  const Job* job = gone.id ? control_.live_job(*gone.id) : find(cluster, gone.handle);
  if (job == nullptr) return;
  const JobId id = job->id();
  if (job->has_run()) {
    // It went between bursar's decision and the engine's hearing of it.
    const RunEnding how = job->handle.empty() ? RunEnding::start_failed : RunEnding::cancelled;
    control_.runs().ended({.job = id, .run = job->runs, .ending = how, .note = gone.reason}, control_.now());
  }
  control_.jobs().apply(id, event::LeftQueue{gone.reason});
}

void EngineQueues::catch_up(std::chrono::steady_clock::time_point until) {
  std::optional<std::int64_t> loaded;
  StoredProgram stored;
  while (!to_enqueue_.empty() && (!loaded || std::chrono::steady_clock::now() < until)) {
    const Job* job = control_.live_job(to_enqueue_.extract(to_enqueue_.begin()).value());
    if (job == nullptr || !job->program || !awaits_handle(*job)) continue;
    if (std::exchange(loaded, job->program) != job->program) stored = load_program(control_.db(), *job->program);
    EnqueueOrder order{.request = job->request,
                       .budget = budget_path(control_, job->request.budget),
                       .program = program_to_run(*job, stored.program, control_.clusters().at(job->cluster).abilities),
                       .time_limit = job->time_limit,
                       .administrator = stored.by_administrator};
    control_.order(job->cluster, [order = std::move(order)](Engine& engine) { engine.enqueue(order); });
  }
}

void EngineQueues::on_end(const Job& job) {
  if (by_handle_.erase({job.cluster, job.handle}) > 0) discard(job);
}

void EngineQueues::discard(const Job& job) {
  // A refused job may be mended where it is, and then comes back as a new one.
  const bool refused = job.end_cause == EndCause::refused;
  const std::string reason = job.note.empty() ? fmt::format("{} in bursar", name_of(job.state)) : job.note.get();
  if (!refused) save_discard(control_.db(), job.cluster, {job.ref(), reason}, control_.now());
  order_discard(job.cluster, {job.ref(), reason}, refused ? Discard::refused : Discard::cancelled);
}

void EngineQueues::order_discard(std::string_view cluster, PendingDiscard discard, Discard why) {
  control_.order(cluster, [discard = std::move(discard), why](Engine& engine) {
    engine.discard(discard.job, discard.reason, why);
  });
}

bool EngineQueues::discard_again(const std::string& cluster, const JobSeen& seen, Time submitted) {
  const std::vector<PendingDiscard> pending =
      discards_of(control_.db(), cluster, seen.handle, submitted - kAgeTolerance);
  for (const PendingDiscard& each : pending) order_discard(cluster, each);
  return !pending.empty();
}

void EngineQueues::forget_old_discards() {
  for (const auto& [name, cluster] : control_.clusters()) {
    if (!cluster.synced || !cluster.condition.trouble.empty()) continue;
    drop_discards_before(control_.db(), name, control_.now() - kDiscardsKept);
  }
}

}  // namespace bursar
