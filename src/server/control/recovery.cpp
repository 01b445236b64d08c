#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <thread>

#include "formats/input_error.hpp"
#include "os/log.hpp"
#include "server/control/jobs.hpp"
#include "server/control/loop.hpp"
#include "server/control/restore.hpp"
#include "server/control/runs.hpp"

namespace bursar {
namespace {

constexpr Duration kRecoveryPeriod{500};
constexpr Duration kLongestTurn = std::chrono::seconds{10};

}  // namespace

void ControlLoop::start(Clusters clusters) {
  const bool shared = store_.is_postgres();
  const bool local = parts_.settings->any_engine(&EngineAbilities::this_machine);
  // PostgreSQL may take this long to notice that the last server has died.
  const Time patience = clock_.now() + (shared ? kLeaderSilence + kRecoveryPeriod : Duration{});
  while (!leadership_.take()) {
    if (shared && !local) {
      log_info("another server leads, so this one stands by");
      return;
    }
    if (clock_.now() >= patience) {
      throw InputError{
          fmt::format("another server is using {}: stop it first. A standby needs PostgreSQL, and Slurm or Kubernetes",
                      store_.describe())};
    }
    std::this_thread::sleep_for(kRecoveryPeriod / 10);
  }
  lead(std::move(clusters));
}

void ControlLoop::lead(Clusters clusters) {
  control_.reset();
  clusters_ = std::move(clusters);
  control_ = restore_control(parts_, leadership_.db(), clusters_);
  control_->jobs().recheck_members();
  pending_cancels_.apply(*control_);
  control_->jobs().sweeps().resume_departures();
  leadership_.commit();

  deciding_ = true;
  led_since_ = last_without_sweeps_ = clock_.now();
  next_pass_ = {};
  for (Tasks::Periodic& periodic : parts_.tasks.periodic()) periodic.due = led_since_ + periodic.period;
  set_condition({.leader = true});
  start_engines();
  run_effects();
}

void ControlLoop::start_engines() {
  ++generation_;
  for (const auto& [name, cluster] : clusters_) {
    cluster.engine->start(control_->runs().known_on(name), [this, source = name,
                                                            generation = generation_](std::vector<EngineEvent> events) {
      inbox_.put(EngineReport{
          .cluster = source, .generation = generation, .received = clock_.now(), .events = std::move(events)});
    });
  }
}

void ControlLoop::fail(const std::string& trouble) {
  if (condition().trouble != trouble) log_error("the store is failing, so nothing new is accepted: {}", trouble);
  deciding_ = false;
  next_recovery_ = clock_.now() + kRecoveryPeriod;
  control_.reset();
  if (leadership_.leading()) load_for_reading();
  if (!control_) let_go();
  set_condition({.leader = leadership_.leading(), .trouble = trouble});
}

// A full disk can still be read, and people want to see their jobs and logs meanwhile.
void ControlLoop::load_for_reading() noexcept {
  Database& db = leadership_.db();
  db.rollback();
  try {
    db.check_alive();
    control_ = restore_control(parts_, db, clusters_);
  } catch (const std::exception& error) {
    log_debug("nor can the store be read: {}", error.what());
  }
  db.rollback();
}

void ControlLoop::recover() {
  next_recovery_ = clock_.now() + kRecoveryPeriod;
  try {
    if (!leadership_.leading() && !leadership_.take()) {
      set_condition({});
      return;
    }
    leadership_.renew();
    leadership_.db().check_alive();
    try {
      leadership_.prove_writable();
    } catch (const StoreError&) {
      if (!control_) throw;
      leadership_.db().rollback();
      return;
    }
    // The engines that failed batches were for must be gone before their successors start.
    control_.reset();
    parts_.observers.engines_ending();
    clusters_.clear();
    lead(make_clusters_());
    // A reload while it could not lead reached the settings, but not the features that keep copies.
    parts_.observers.reconfigured();
    log_info("this server leads, and its store takes writes");
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void ControlLoop::let_go() noexcept {
  deciding_ = false;
  control_.reset();
  leadership_.give_up();
  parts_.observers.engines_ending();
  clusters_.clear();
}

void ControlLoop::refuse_writes() {
  batch_.reports.clear();
  for (const WriteTask& task : std::exchange(batch_.writes, {})) {
    if (!task.reply) continue;
    const bool answerable = task.instead && control_ && leadership_.may_act();
    task.reply->guard([&] { task.reply->send(answerable ? task.instead(*control_) : refusal()); });
  }
}

Response ControlLoop::refusal() const {
  const std::string trouble = condition().trouble;
  return problem_response(
      HttpStatus::unavailable,
      trouble.empty()
          ? "this server is a standby: ask the leader"
          : fmt::format("the store is failing ({}); running jobs go on, so try again once it is mended", trouble));
}

LoopCondition ControlLoop::condition() const {
  const std::scoped_lock lock{condition_mutex_};
  LoopCondition condition = condition_;
  const bool lease_lapsed = condition.leader && condition.trouble.empty() && !may_act();
  condition.stalled = lease_lapsed || clock_.now() - kLongestTurn > busy_since_.load();
  if (condition.stalled && condition.trouble.empty()) condition.trouble = "it is not answering";
  return condition;
}

void ControlLoop::set_condition(LoopCondition condition) {
  const std::scoped_lock lock{condition_mutex_};
  condition_ = std::move(condition);
}

}  // namespace bursar
