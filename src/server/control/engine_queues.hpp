#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "engine/events.hpp"
#include "server/control/discard_records.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Control;

// Keeps bursar's jobs in step with those in the queues that Slurm and Kubernetes have of their own.
class EngineQueues {
 public:
  explicit EngineQueues(Control& control) : control_{control} {}

  void restore();
  void repeat_orders(std::string_view cluster);

  [[nodiscard]] const Job* find(const std::string& cluster, const std::string& handle) const;
  [[nodiscard]] bool awaits_handle(const Job& job) const;

  // An `observed` job runs whatever bursar says, so it is recorded and never refused.
  void seen(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed);
  void gone(const std::string& cluster, const JobGone& gone);

  // An array may have thousands of jobs, each with its program, so they go to the engine a part at a time.
  void enqueue(const Job& job) { to_enqueue_.insert(job.id()); }
  void catch_up(std::chrono::steady_clock::time_point until);
  [[nodiscard]] bool is_behind() const { return !to_enqueue_.empty(); }

  void forget(const std::string& cluster, const std::string& handle) { by_handle_.erase({cluster, handle}); }
  void on_end(const Job& job);  // Discards it there, unless its handle was forgotten.
  void forget_old_discards();

  // Has the engines report again those refused jobs that would now be accepted. Only they know which still wait.
  void retry_refused();

 private:
  using Place = std::pair<std::string, std::string>;  // A cluster, and a handle there.

  struct Refused {
    JobId id{};
    JobSeen seen;
    Time at;
  };

  void enqueued(const std::string& cluster, JobId id, const JobSeen& seen);
  void add(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed);
  void change(const Job& job, const JobSeen& seen, bool observed);
  void refuse(const Job& job, const JobSeen& seen, const std::string& reason);
  bool discard_again(const std::string& cluster, const JobSeen& seen, Time submitted);
  void discard(const Job& job);
  void order_discard(std::string_view cluster, PendingDiscard discard, Discard why = Discard::cancelled);

  Control& control_;
  std::map<Place, JobId> by_handle_;
  std::map<Place, Refused> refused_;  // For what may change: budgets, members and nodes.
  Place next_retry_;
  std::set<JobId> to_enqueue_;
};

}  // namespace bursar
