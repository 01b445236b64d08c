#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/events.hpp"
#include "engine/stopping/process_tree.hpp"

namespace bursar {

// Stops a run's processes on one machine so that they can save. docs/researchers.md gives the rules.
//
// It works in rounds. A round signals the topmost processes that have a handler, and spares what they need: the
// workers below them, the launchers above them and the `tee` beside them. The shells that wait for them are paused, or
// a script would go on to its next command as if training were done. When those processes have exited the next round
// begins, with SIGTERM, and a round that finds no handler signals all that is left. Killing is the caller's job.
//
// srun is never signalled, since it would kill its tasks. Where they are not its children, give them it as a parent.
class StopSequence {
 public:
  explicit StopSequence(int signal, bool batch_only = false) : signal_{signal}, batch_only_{batch_only} {}

  // Call it a few times a second until the grace ends. `now` is by any clock that does not step.
  void advance(const std::vector<ProcessEntry>& processes, Duration now);

  // The job has called `scontrol requeue`, so it has saved, and expects SIGTERM next.
  void answered() { answered_ = true; }

  // Of the first round. The caller knows the rest: whether it had to kill, and how long it all lasted.
  [[nodiscard]] const std::optional<StopReport>& report() const { return report_; }

 private:
  using Targets = std::map<pid_t, int>;  // The signal for each.

  void begin(const ProcessTree& tree);
  void begin_round(const ProcessTree& tree);
  [[nodiscard]] Targets unawaited(const ProcessTree& tree, int signal) const;
  void send(const ProcessTree& tree, const Targets& targets);
  void end_paused_shells(const ProcessTree& tree);

  int signal_;
  bool batch_only_;
  bool answered_ = false;
  std::optional<int> signal_for_all_;  // Set once no handler is left.
  Targets awaited_;
  std::set<pid_t> paused_;
  std::set<pid_t> warned_;  // Have had the job's own signal.
  std::optional<Duration> next_round_;
  std::optional<StopReport> report_;
};

}  // namespace bursar
