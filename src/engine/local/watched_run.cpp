#include "engine/local/watched_run.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "engine/local/run/cgroup.hpp"
#include "engine/local/run/run_plan.hpp"
#include "engine/local/run/run_socket.hpp"
#include "os/log.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

std::vector<ProcessEntry> orphans_of(const RunFacts& facts) {
  const std::string mark = std::string{kRunTokenVariable} + '=' + facts.placement.token;
  std::vector<ProcessEntry> orphans = process_trees([&](const ProcessEntry& process) {
    // A later process may have been given a rank's number.
    const bool is_rank =
        facts.started && std::ranges::count(facts.ranks, process.pid) > 0 && process.born <= facts.started->since_boot;
    return is_rank || started_with(process.pid, facts.placement.uid, mark);
  });
  std::erase_if(orphans,
                [self = ::getpid()](const ProcessEntry& process) { return process.dead || process.pid == self; });
  return orphans;
}

}  // namespace

// The journal is read after the connection is tried, so that a supervisor that has just gone is not taken for killed.
WatchedRun::WatchedRun(const RunContext& context, JobId job, int number, std::string name)
    : context_{context},
      job_{job},
      number_{number},
      name_{std::move(name)},
      journal_{context.layout.journal(name_)},
      connection_{connect_to(context.layout.control(name_), SOCK_SEQPACKET)},
      supervised_{connection_},
      facts_{journal_.read()} {
  if (orphaned() && facts_.placement.boot_id != context_.boot_id) lost_in_reboot();
}

void WatchedRun::launched(RunPlacement placement, Fd connection) {
  facts_.placement = std::move(placement);
  connection_ = std::move(connection);
  supervised_ = true;
}

void WatchedRun::stop(const StopOrder& order) {
  stop_ordered_ = true;
  if (never_launched()) conclude(RunEnding::stopped, "");
  const std::string message = encode_stop(order);
  if (connection_) ::send(connection_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

void WatchedRun::conclude(RunEnding ending, std::string note) {
  conclude({.at = Stamp::now(), .ending = ending, .note = std::move(note)});
}

void WatchedRun::lost_in_reboot() {
  if (over()) return;
  Stamp at = Stamp::now();
  if (facts_.claimed) at.wall = facts_.last_sign_of_life;
  conclude({.at = at, .ending = RunEnding::node_failed, .note = "the machine was restarted"});
}

void WatchedRun::conclude(RunOutcome outcome) {
  try {
    journal_.ended(outcome);
  } catch (const std::system_error& failure) {
    log_warning("run {}: {}", name_, failure.what());  // The next server would come to the same conclusion.
  }
  facts_.outcome = std::move(outcome);
}

void WatchedRun::hear() {
  char bell = 0;
  ssize_t size = 1;
  while (size > 0) size = ::recv(connection_.get(), &bell, 1, 0);
  const bool closed = size == 0 || errno != EAGAIN;
  facts_ = journal_.read();
  if (closed) connection_.reset();
  if (orphaned() && !facts_.claimed) conclude(RunEnding::start_failed, "its supervisor ended before it began");
}

void WatchedRun::clear_orphans() {
  const std::vector<ProcessEntry> orphans = orphans_of(facts_);
  signal_processes(orphans, SIGKILL);
  if (clear_cgroup(facts_.placement.cgroup) && orphans.empty()) {
    conclude(stop_ordered_ ? RunEnding::stopped : RunEnding::node_failed, "its supervisor was killed");
    return;
  }
  orphaned_since_ = orphaned_since_.value_or(time_since_boot());
  if (time_since_boot() - *orphaned_since_ >= context_.kill_timeout) facts_.stuck_on = facts_.placement.nodes;
}

void WatchedRun::report(std::vector<EngineEvent>& events) {
  if (facts_.started && !std::exchange(start_reported_, true)) {
    events.emplace_back(
        RunStarted{.job = job_, .run = number_, .ago = ago(*facts_.started), .devices = facts_.placement.devices});
  }
  if (!facts_.stuck_on.empty() && !over() && !std::exchange(stuck_reported_, true)) {
    events.emplace_back(RunStuck{.job = job_, .run = number_, .nodes = facts_.stuck_on});
  }
  if (facts_.outcome && !std::exchange(end_reported_, true)) {
    const auto& [at, ending, exit_code, note] = *facts_.outcome;
    events.emplace_back(
        RunEnded{.job = job_, .run = number_, .ago = ago(at), .ending = ending, .exit_code = exit_code, .note = note});
  }
}

void WatchedRun::remove_files() const {
  const LocalLayout& layout = context_.layout;
  for (const auto& path : {layout.control(name_), layout.terminal(name_), layout.journal(name_)}) {
    ::unlink(path.c_str());
  }
}

Duration WatchedRun::ago(Stamp stamp) const {
  const Stamp now = Stamp::now();
  const bool this_boot = facts_.placement.boot_id == context_.boot_id;
  return std::max(this_boot ? now.since_boot - stamp.since_boot : now.wall - stamp.wall, Duration{});
}

}  // namespace bursar
