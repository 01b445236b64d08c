#include "engine/local/supervisor/supervisor.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include "engine/local/run/cgroup.hpp"
#include "engine/local/run/journal.hpp"
#include "engine/local/run/run_socket.hpp"
#include "engine/local/supervisor/family.hpp"
#include "os/error.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

constexpr Duration kNotPlanned = Duration::max();
constexpr Duration kSignOfLife = 30s;
constexpr Duration kLeftoverGrace = 1s;  // For what a finished job leaves behind, such as a `tee` still writing.
constexpr Duration kHangUpLead = 1s;     // A shell ignores SIGTERM, and saves its history on SIGHUP.
constexpr Duration kLogWriterGrace = 3s;
constexpr Duration kFirstSweep = 20ms;  // Most runs are gone by then, and /proc is never read.

Fd take_over_signals() {
  sigset_t signals;
  ::sigfillset(&signals);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  ::sigaddset(&signals, SIGTERM);
  return Fd{or_throw(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd")};
}

class Supervisor {
 public:
  explicit Supervisor(const RunPlan& plan) : plan_{plan}, journal_{plan.layout.journal(plan.name())}, family_{plan} {}

  void run() {
    start(journal_.claim());
    while (family_.reap()) {
      follow_ranks();
      hear_watchers();  // After the ranks: a job that was done before a stop reached it must not run again.
      act_on_time();
      wait();
    }
    finish();
  }

 private:
  void start(int journal) {
    try {
      family_.start(journal);
      started_ = Stamp::now();
    } catch (const std::system_error& failure) {
      begin_end(RunEnding::start_failed, 0s, failure.what());
    }
  }

  // The first cause of a run's end is the one that counts.
  bool begin_end(RunEnding ending, Duration grace, std::string note = "") {
    if (ending_) return false;
    ending_ = ending;
    note_ = std::move(note);
    kill_at_ = time_since_boot() + grace;
    return true;
  }

  void signal_job(int signal) const {
    const std::vector<ProcessEntry> processes = family_.job_processes();
    signal_processes(processes, signal);
    signal_processes(processes, SIGCONT);  // A suspended process would never see it.
  }

  void stop(const StopOrder& order, RunEnding ending) {
    if (!begin_end(ending, order.grace, ending == RunEnding::stopped ? "" : order.reason)) return;
    const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(order.grace).count());
    const bool unasked = order.cause != StopCause::cancelled;  // So a person at a shell needs the grace.
    family_.tell_terminal(unasked ? "this shell will be stopped in " + seconds + " s: save your work. " + order.reason
                                  : "this shell is being stopped. " + order.reason);
    signal_job(plan_.program.signal);
    if (plan_.program.terminal) hang_up_at_ = unasked ? kill_at_ - kHangUpLead : time_since_boot();
  }

  void follow_ranks() {
    if (family_.ranks_exited()) {
      if (begin_end(RunEnding::exited, std::min(plan_.grace, kLeftoverGrace))) leftovers_unwarned_ = true;
      if (next_sweep_ == kNotPlanned) next_sweep_ = time_since_boot() + kFirstSweep;
    } else if (family_.exit_code() != 0 && begin_end(RunEnding::exited, plan_.grace)) {
      signal_job(plan_.program.signal);  // The other ranks would wait for the failed one for ever.
    }
  }

  void act_on_time() {
    const Duration now = time_since_boot();
    if (now >= next_sign_of_life_) {
      next_sign_of_life_ = now + kSignOfLife;
      journal_.touch();
    }
    if (now >= hang_up_at_) {
      hang_up_at_ = kNotPlanned;
      signal_job(SIGHUP);
    }
    if (now >= std::min(next_sweep_, killed_at_ ? kNotPlanned : kill_at_)) sweep(now);
    write_news();
  }

  void sweep(Duration now) {
    const std::vector<ProcessEntry> left = family_.job_processes();
    if (left.empty()) family_.dismiss_log_writer();
    if (std::exchange(leftovers_unwarned_, false)) signal_processes(left, SIGTERM);
    if (now >= kill_at_) {
      signal_processes(left, SIGKILL);
      clear_cgroup(plan_.cgroup);
      if (!killed_at_) sweep_period_ = kFirstSweep;
      killed_at_ = killed_at_.value_or(now);
      if (now >= *killed_at_ + kLogWriterGrace) family_.kill_log_writer();
      const Duration patience = plan_.kill_timeout + (left.empty() ? kLogWriterGrace : 0s);
      if (now >= *killed_at_ + patience && stuck_on_.empty()) stuck_on_ = family_.nodes_of(left);
    }
    next_sweep_ = now + sweep_period_;
    sweep_period_ = std::min<Duration>(sweep_period_ * 2, 1s);
  }

  // What a full disk refuses is tried again at the next turn.
  bool write_news() {
    try {
      if (started_) journal_.started(*started_, family_.ranks());
      if (std::exchange(started_, std::nullopt)) ring();
      if (!stuck_on_.empty() && !stuck_written_) {
        journal_.stuck(stuck_on_);
        stuck_written_ = true;
        ring();
      }
      if (outcome_) journal_.ended(*outcome_);
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void ring() const {
    for (const Fd& watcher : watchers_) ::send(watcher.get(), "!", 1, MSG_NOSIGNAL);
  }

  void wait() {
    std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Fd& watcher : watchers_) watched.push_back({watcher.get(), POLLIN, 0});
    const Duration until =
        std::min({next_sign_of_life_, hang_up_at_, next_sweep_, killed_at_ ? kNotPlanned : kill_at_});
    ::poll(watched.data(), watched.size(), static_cast<int>(std::max(until - time_since_boot(), 0ms).count()));

    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGTERM) continue;
      stop({.grace = plan_.grace,
            .reason = "its supervisor was told to stop, as in a shutdown",
            .cause = StopCause::node_failed},
           RunEnding::node_failed);
    }
  }

  void hear_watchers() {
    while (Fd watcher = accept_from(listener_)) {
      watchers_.push_back(std::move(watcher));
      ring();
    }
    for (Fd& watcher : watchers_) {
      std::array<char, 4096> message{};
      const ssize_t size = ::recv(watcher.get(), message.data(), message.size(), 0);
      if (size > 0) stop(decode_stop({message.data(), static_cast<std::size_t>(size)}), RunEnding::stopped);
      if (size == 0 || (size < 0 && errno != EAGAIN)) watcher.reset();
    }
    std::erase_if(watchers_, [](const Fd& watcher) { return !watcher; });
  }

  void finish() {
    outcome_ = {.at = Stamp::now(), .ending = ending_.value_or(RunEnding::exited), .note = note_};
    if (outcome_->ending != RunEnding::start_failed) outcome_->exit_code = family_.exit_code();
    if (note_.empty() && family_.exit_code() != 0) outcome_->note = family_.complaint();
    clear_cgroup(plan_.cgroup);
    while (!write_news()) std::this_thread::sleep_for(1s);
  }

  const RunPlan& plan_;
  Journal journal_;
  Family family_;
  Fd signals_ = take_over_signals();
  Fd listener_{kControlFd};
  std::vector<Fd> watchers_;

  std::optional<RunEnding> ending_;
  std::string note_;
  bool leftovers_unwarned_ = false;

  // Times since boot.
  Duration kill_at_ = kNotPlanned;
  std::optional<Duration> killed_at_;
  Duration hang_up_at_ = kNotPlanned;
  Duration next_sweep_ = kNotPlanned;
  Duration sweep_period_ = kFirstSweep;
  Duration next_sign_of_life_ = time_since_boot() + kSignOfLife;

  // For the journal.
  std::optional<Stamp> started_;
  std::vector<std::string> stuck_on_;
  bool stuck_written_ = false;
  std::optional<RunOutcome> outcome_;
};

}  // namespace

void supervise(const RunPlan& plan) {
  or_throw(::chdir("/"), "chdir");  // Or it would keep the server's folder from being unmounted.
  Supervisor{plan}.run();
}

}  // namespace bursar
