#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/scheduler.hpp"
#include "server/jobs/holds.hpp"
#include "server/jobs/job.hpp"
#include "server/jobs/programs.hpp"
#include "server/jobs/submission.hpp"

namespace bursar {

class Control;

struct Ending {
  JobState state = JobState::failed;
  EndCause cause = EndCause::exited;
  std::string note;
  std::optional<Time> at;  // Empty for now.
};

// The live jobs, from submission to their end. It keeps three things in step: its own records, their rows in the
// store, and the Scheduler, which has exactly the jobs that run or may start.
class Jobs {
 public:
  explicit Jobs(Control& control) : control_{control} {}

  void load();
  void restore_queue();  // After the runs have been restored.

  [[nodiscard]] const LiveJobs& live() const { return live_; }
  [[nodiscard]] Job* find(JobId id);
  [[nodiscard]] JobId next_id() const { return next_id_; }
  [[nodiscard]] int count_of(const std::string& person) const;
  [[nodiscard]] std::optional<JobId> awaited_by(const Job& job) const { return gates_.first_awaited(job); }

  std::vector<JobId> accept(Submission submission);
  Job& add(Job job);  // It must have next_id().

  // Of a queued job. Returns the Scheduler's refusal, and then changes nothing.
  std::optional<Refusal> change(Job& job, Job changed);
  // Stores a job that has become queued, or whose reasons to be held may have changed.
  void requeue(Job& job);
  // A job with a run is told to stop, and ends when the run does.
  void cancel(Job& job, StopReason reason);
  // Of a job with no run. The reference is then no longer valid.
  void finish(Job& job, const Ending& ending);

  void announce(JobChange change, const Job& job, const RunRecord* run = nullptr, const RunEnded* report = nullptr);

 private:
  [[nodiscard]] Hold hold_for(const Job& job);
  void tell_scheduler(const Job& job);
  DependencyGates::Outcome retire(Job& job, const Ending& ending);

  Control& control_;
  LiveJobs live_;
  std::map<std::string, int, std::less<>> counts_;
  JobId next_id_{1};
  DependencyGates gates_;
  ArraySlots slots_;
  ProgramWriter programs_;
};

}  // namespace bursar
