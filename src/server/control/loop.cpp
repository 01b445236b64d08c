#include "server/control/loop.hpp"

#include <algorithm>
#include <chrono>
#include <exception>

#include "formats/input_error.hpp"
#include "os/log.hpp"
#include "server/base/denied.hpp"
#include "server/control/engine_queues.hpp"
#include "server/control/jobs.hpp"
#include "server/control/reports.hpp"
#include "server/control/runs.hpp"

namespace bursar {
namespace {

// How long a batch goes on with what one event set off for many jobs, so that requests get their turn meanwhile.
constexpr Duration kCatchUpTime{10};
constexpr Duration kSweepPatience = std::chrono::seconds{2};
constexpr Duration kLongestSleep = std::chrono::seconds{1};
// How long the engines have to report, before requests are answered without their nodes and before the clusters that
// have reported are scheduled without the rest.
constexpr Duration kSyncTimeout = std::chrono::seconds{5};

bool is_synced(const Clusters::value_type& entry) { return entry.second.synced; }

bool is_refusal(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr || dynamic_cast<const Denied*>(&error) != nullptr ||
         dynamic_cast<const HttpError*>(&error) != nullptr;
}

}  // namespace

ControlLoop::ControlLoop(ControlParts parts, Clock& clock, const StoreBinding& store, Leadership::Open open,
                         MakeClusters make_clusters)
    : parts_{std::move(parts)},
      store_{store.address()},
      clock_{clock},
      make_clusters_{std::move(make_clusters)},
      inbox_{parts_.tasks.inbox()},
      leadership_{std::move(open), store, store_.is_postgres(), clock} {
  if (parts_.settings->only_watches() || !parts_.settings->any_engine(&EngineAbilities::own_queue)) return;
  parts_.tasks.every(std::chrono::minutes{1}, [this](Context& /*context*/) {
    control_->queues().forget_old_discards();
    control_->queues().retry_refused();
  });
}

ControlLoop::~ControlLoop() { let_go(); }

void ControlLoop::run() {
  while (inbox_.wait(next_turn())) {
    busy_since_ = clock_.now();
    turn();
    busy_since_ = kNever;
  }
  batch_ = {};
  let_go();
}

Time ControlLoop::next_turn() const {
  Time next = clock_.now() + kLongestSleep;
  if (!deciding_) return std::min(next, next_recovery_);
  if (holds_tasks()) return batch_.reports.empty() ? next : clock_.now();
  for (const Tasks::Periodic& periodic : parts_.tasks.periodic()) next = std::min(next, periodic.due);
  if (!batch_.empty() || control_->queues().is_behind()) return clock_.now();
  return std::min({next, next_pass_, control_->runs().next_time_limit(), control_->jobs().next_recheck()});
}

bool ControlLoop::holds_tasks() const {
  return deciding_ && !std::ranges::all_of(clusters_, is_synced) && clock_.now() < led_since_ + kSyncTimeout;
}

// Passes wait for sweeps, so requests that each set off another would put them off for ever.
bool ControlLoop::has_swept_too_long() {
  if (!control_->jobs().sweeps().under_way()) last_without_sweeps_ = clock_.now();
  return clock_.now() >= last_without_sweeps_ + kSweepPatience;
}

bool ControlLoop::may_schedule() const {
  const auto is_ready = [](const auto& entry) { return entry.second.synced && !entry.second.shadow; };
  return !holds_tasks() && !control_->jobs().sweeps().under_way() && std::ranges::any_of(clusters_, is_ready);
}

void ControlLoop::turn() {
  if (!deciding_ && clock_.now() >= next_recovery_) recover();
  inbox_.take_into(batch_);
  try {
    if (deciding_) {
      decide();
      inbox_.take_into(batch_);  // So that a read which came meanwhile does not wait for the next batch too.
    }
    if (!holds_tasks()) run_reads();
  } catch (const std::exception& error) {
    fail(error.what());
  }
  if (!deciding_) refuse_writes();
}

void ControlLoop::queue_periodic_tasks() {
  for (Tasks::Periodic& periodic : parts_.tasks.periodic()) {
    if (periodic.due > control_->now()) continue;
    periodic.due = control_->now() + periodic.period;
    batch_.writes.push_back({.run = [&periodic](JobContext& context) {
      periodic.task(context);
      return Response{};
    }});
  }
}

void ControlLoop::decide() {
  leadership_.renew();
  const auto began = std::chrono::steady_clock::now();
  Database& db = leadership_.db();
  const std::uint64_t writes_before = db.writes();
  control_->scheduler().advance(clock_.now());

  bool eventful = !batch_.reports.empty() || control_->now() >= next_pass_;
  for (const EngineReport& report : std::exchange(batch_.reports, {})) {
    if (report.generation == generation_) apply_report(*control_, clusters_.at(report.cluster), report);
  }
  Answers answers;
  const bool holds_all = holds_tasks();
  const bool only_urgent = has_swept_too_long();
  const auto is_due = [&](const WriteTask& task) { return !holds_all && (!only_urgent || task.is_urgent()); };
  if (!holds_all) {
    if (!only_urgent) queue_periodic_tasks();
    for (const WriteTask& task : batch_.writes) {
      if (is_due(task)) run_write(task, answers);
    }
    eventful = eventful || std::ranges::any_of(batch_.writes, is_due);
    eventful = control_->runs().enforce_time_limits() || eventful;
    eventful = control_->jobs().catch_up(began + kCatchUpTime) || eventful;
  }
  if (eventful) pass();
  control_->queues().catch_up(std::chrono::steady_clock::now() + kCatchUpTime);

  leadership_.commit();
  control_->jobs().write_marks();
  std::erase_if(batch_.writes, is_due);
  for (auto& [reply, response] : answers) reply.send(std::move(response));
  run_effects();
  if (db.writes() != writes_before) parts_.observers.committed();
}

void ControlLoop::run_write(const WriteTask& task, Answers& answers) {
  const std::uint64_t writes_before = leadership_.db().writes();
  Response response;
  try {
    if (const RequestOrigin* origin = task.reply ? task.reply->origin() : nullptr)
      parts_.observers.vet_caller(*control_, *origin);
    response = task.run(*control_);
  } catch (const StoreError&) {
    throw;
  } catch (const std::exception& error) {
    // A fault halfway through leaves memory and the store at odds, and only loading again mends that.
    if (!is_refusal(error) && leadership_.db().writes() != writes_before) throw;
    if (!task.reply && is_refusal(error)) log_warning("{}", error.what());
    response = problem_response(std::current_exception());
  }
  if (task.reply) answers.emplace_back(*task.reply, std::move(response));
}

void ControlLoop::pass() {
  const bool scheduling = may_schedule();
  const auto began = std::chrono::steady_clock::now();
  Scheduler& scheduler = control_->scheduler();
  const Plan plan = scheduling ? scheduler.pass(parts_.settings->shadow_clusters()) : scheduler.observe();
  if (scheduling) parts_.observers.passed(std::chrono::steady_clock::now() - began);
  control_->runs().carry_out(plan);
  if (!scheduling) control_->runs().collect_stops();
  next_pass_ = scheduling ? std::max(plan.next_pass, control_->now() + Duration{1}) : control_->now() + kLongestSleep;
}

void ControlLoop::run_effects() {
  for (const auto& effect : control_->take_effects()) {
    // A server that was paused since its commit must learn whether it still leads before it acts.
    leadership_.renew();
    try {
      effect();
    } catch (const std::exception& error) {
      log_error("after a commit: {}", error.what());
    }
  }
}

void ControlLoop::run_reads() {
  if (control_) control_->scheduler().advance(clock_.now());
  for (const ReadTask& task : std::exchange(batch_.reads, {})) {
    if (!control_) {
      task.reply.send(refusal());
      continue;
    }
    try {
      task.run(*control_);
    } catch (const StoreError& error) {
      fail(error.what());
      task.reply.send(refusal());
    } catch (const std::exception&) {
      task.reply.fail(std::current_exception());
    }
  }
}

}  // namespace bursar
