#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "engine/events.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Control;

// Keeps bursar's jobs in step with those in the queues that Slurm and Kubernetes have of their own.
class EngineQueues {
 public:
  explicit EngineQueues(Control& control) : control_{control} {}

  void restore();
  void repeat_orders(std::string_view cluster);

  [[nodiscard]] Job* find(const std::string& cluster, const std::string& handle) const;
  [[nodiscard]] bool awaits_handle(const Job& job) const;

  // An `observed` job runs whatever bursar says, so it is recorded and never refused.
  void seen(const std::string& cluster, const JobSeen& seen, Time submitted, bool observed);
  void gone(const std::string& cluster, const JobGone& gone);

  void enqueue(const Job& job);
  void drop_handle(const Job& job);  // Its engine is done with it.
  void on_end(const Job& job);       // Discards it there, unless its handle was dropped.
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
  void change(Job& job, const JobSeen& seen, bool observed);
  void refuse(Job& job, const JobSeen& seen, const std::string& reason);
  bool discard_again(const std::string& cluster, const JobSeen& seen, Time submitted);
  void discard(const Job& job);

  Control& control_;
  std::map<Place, JobId> by_handle_;
  std::map<Place, Refused> refused_;  // For what may change: budgets, members and nodes.
  Place next_retry_;
};

}  // namespace bursar
