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
// workers below them, the launchers above them and the `tee` beside them. The shells and drivers that wait for them are
// paused, or they would go on to their next command as if training were done, or pass on a second signal. When those
// processes have exited the next round begins, in the end with SIGTERM, and a round that finds no handler signals all
// that is left. Killing is the caller's job.
//
// srun is never signalled, since it would kill its tasks. Where they are not its children, give them it as a parent.
class StopSequence {
 public:
  StopSequence(int signal, bool batch_only, Duration grace) : signal_{signal}, batch_only_{batch_only}, grace_{grace} {}

  // Call it a few times a second until the grace ends. `now` is by any clock that does not step.
  void advance(const std::vector<ProcessEntry>& processes, Duration now);

  // The job has called `scontrol requeue`, so it has saved, and expects SIGTERM next.
  void answered() { answered_ = true; }

  void before_kill(const std::vector<ProcessEntry>& processes);

  // Of the first round and the kill. The caller knows how long it all lasted.
  [[nodiscard]] const std::optional<StopReport>& report() const { return report_; }

 private:
  using Targets = std::map<pid_t, int>;  // The signal for each.

  void begin(const ProcessTree& tree);
  void begin_round(const ProcessTree& tree, bool answered);
  void reach_the_unwarned(const ProcessTree& tree);
  [[nodiscard]] Targets unawaited(const ProcessTree& tree, int signal) const;
  void send(const ProcessTree& tree, const Targets& targets);
  void end_paused(const ProcessTree& tree);

  int signal_;
  bool batch_only_;
  Duration grace_;
  std::optional<Duration> half_time_;
  std::set<pid_t> at_first_;  // The processes that there were when it began.
  bool answered_ = false;
  std::optional<int> signal_for_all_;  // Set once no handler is left.
  Targets awaited_;
  std::set<pid_t> paused_;
  std::set<pid_t> warned_;  // Have had the job's own signal.
  std::optional<Duration> next_round_;
  std::optional<StopReport> report_;
};

}  // namespace bursar
