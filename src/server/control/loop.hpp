#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/control/control.hpp"
#include "server/control/leadership.hpp"
#include "server/control/pending_cancels.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {

struct LoopCondition {
  bool leader = false;
  std::string trouble;   // What is wrong with the store; empty when nothing is.
  bool stalled = false;  // The control thread is held up, so it would answer no task.
};

// The control thread. Whatever goes wrong with the store, the way back is the one that a restart takes: load
// everything again, start the engines again, and reconcile.
class ControlLoop {
 public:
  using MakeClusters = std::function<Clusters()>;

  ControlLoop(ControlParts parts, Clock& clock, const StoreBinding& store, Leadership::Open open,
              MakeClusters make_clusters);
  ControlLoop(const ControlLoop&) = delete;
  ControlLoop& operator=(const ControlLoop&) = delete;
  ~ControlLoop();

  // Leads, or stands by if another server does. Throws if it can do neither.
  void start(Clusters clusters);
  void run();   // Turns until the inbox is closed, then lets go of the engines and the store.
  void turn();  // One batch of whatever is due. Never waits.

  // Only inside a task that writes.
  [[nodiscard]] Jobs& jobs() const { return control_->jobs(); }
  // Only inside one that answers instead.
  void cancel_without_store(JobRange jobs, const std::string& note) const {
    pending_cancels_.add(*control_, jobs, note);
  }

  // On any thread.

  [[nodiscard]] LoopCondition condition() const;
  [[nodiscard]] bool may_act() const { return leadership_.may_act(); }

 private:
  using Answers = std::vector<std::pair<Reply, Response>>;

  // loop.cpp: the ordinary turn.
  [[nodiscard]] Time next_turn() const;
  [[nodiscard]] bool holds_tasks() const;
  [[nodiscard]] bool has_swept_too_long();
  [[nodiscard]] bool may_schedule() const;
  void queue_periodic_tasks();
  void decide();
  void run_write(const WriteTask& task, Answers& answers);
  void pass();
  void run_effects();
  void run_reads();

  // recovery.cpp: coming to lead, and ceasing to.
  void lead(Clusters clusters);
  void start_engines();
  void fail(const std::string& trouble);
  void recover();
  void load_for_reading() noexcept;
  void let_go() noexcept;
  void refuse_writes();
  [[nodiscard]] Response refusal() const;
  void set_condition(LoopCondition condition);

  ControlParts parts_;
  StoreAddress store_;
  Clock& clock_;
  MakeClusters make_clusters_;
  Inbox& inbox_;
  Leadership leadership_;
  PendingCancels pending_cancels_{parts_.settings->state / "pending-cancels"};
  Clusters clusters_;
  std::unique_ptr<Control> control_;  // Null while nothing can be read.
  bool deciding_ = false;
  std::uint64_t generation_ = 0;

  Batch batch_;

  Time led_since_;
  Time last_without_sweeps_;
  Time next_pass_;
  Time next_recovery_;

  std::atomic<Time> busy_since_ = kNever;
  mutable std::mutex condition_mutex_;
  LoopCondition condition_;
};

}  // namespace bursar
