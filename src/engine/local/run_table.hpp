#pragma once

#include <poll.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/local/local_engine.hpp"
#include "engine/local/machine.hpp"
#include "engine/local/watched_run.hpp"

namespace bursar {

// The runs of this machine, and the GPUs that they hold. For one thread.
class RunTable {
 public:
  RunTable(const LocalSettings& settings, const Machine& machine);

  void reconcile(const std::vector<KnownJob>& known);
  void launch(LaunchOrder order);
  void stop(const StopOrder& order);
  void set_time_limit(const TimeLimitOrder& order);
  void forget(JobId job, int run);

  // Waits until a supervisor has news, `wakeup` is readable, or it is time to try something again.
  void wait(int wakeup);
  // Does what is due, and returns what the server has not been told.
  std::vector<EngineEvent> settle();

 private:
  using DevicesInUse = std::map<std::string, std::set<int>>;

  WatchedRun& find(JobId job, int run);
  void set_aside_unknown_runs();
  [[nodiscard]] DevicesInUse devices_in_use() const;
  void do_chores();
  void drop_ended_strays();
  void launch_waiting();
  void try_launch(const LaunchOrder& order, WatchedRun& run, DevicesInUse& in_use);
  void report_nodes(std::vector<EngineEvent>& events) const;

  const LocalSettings& settings_;
  const Machine& machine_;
  RunContext context_;
  std::map<std::string, WatchedRun> runs_;
  std::map<std::string, WatchedRun> strays_;  // Running, but not in the store: it was restored from a backup.
  std::vector<LaunchOrder> waiting_;
  std::vector<pid_t> supervisors_;
  Duration next_chores_{};  // Since boot.
  bool nodes_changed_ = true;
  std::string trouble_;
  std::optional<std::string> reported_trouble_;
};

}  // namespace bursar
