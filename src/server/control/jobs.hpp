#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/scheduler.hpp"
#include "server/control/job_marks.hpp"
#include "server/control/job_writer.hpp"
#include "server/control/sweeps.hpp"
#include "server/jobs/holds.hpp"
#include "server/jobs/life.hpp"
#include "server/jobs/patterns.hpp"
#include "server/jobs/program_records.hpp"

namespace bursar {

class Control;

// A job, or an array of them, that has passed every check.
struct Submission {
  JobSpec spec;         // With the id that it would get, and the defaults filled in.
  std::string cluster;  // If it can go only to one engine's own queue.
  StoredProgram program;
  std::optional<ArrayShape> array;
  std::optional<Budget> budget_to_open;  // See BudgetChoice.
  bool held = false;
  std::vector<std::string> warnings;
  std::function<void(Job&)> adjust;  // For what differs between the jobs of an array.

  [[nodiscard]] std::size_t job_count() const { return array ? array->indices.size() : 1; }
};

// The live jobs. Every change to one is a step of jobs/life.hpp, and this carries out the step's effects: on the store,
// on the engines, and on the Scheduler, which has exactly the jobs that run or may start.
class Jobs {
 public:
  explicit Jobs(Control& control);

  void load();
  void restore_queue();  // After the runs. It writes nothing, so a leader must then recheck the members.

  [[nodiscard]] const LiveJobs& live() const { return live_; }
  [[nodiscard]] const Job* find(JobId id) const;
  [[nodiscard]] JobId next_id() const { return next_id_; }
  [[nodiscard]] int count_of(const std::string& person) const;
  [[nodiscard]] const std::map<std::string, int, std::less<>>& counts_by_person() const { return counts_; }
  [[nodiscard]] const std::map<uid_t, int>& counts_by_uid() const { return counts_by_uid_; }
  [[nodiscard]] std::optional<JobId> awaited_by(const Job& job) const { return gates_.first_awaited(job, live_); }

  [[nodiscard]] const JobMarks& marks() const { return marks_; }
  void mark(const Job& job);
  void write_marks();  // After a commit, and before anyone is told an id.

  JobRange accept(Submission submission);
  void add(Job job, std::string engine_hold = {});  // It must have next_id().

  // Does nothing for a job that is not live. A job that ends is gone from live() afterwards.
  void apply(JobId id, const LifeEvent& happened);
  // The same for a change to a queued job, unless the Scheduler refuses it.
  std::optional<Refusal> change(const Job& job, event::Changed changed);
  // A change by the job's owner, of which its engine is told.
  void set_time_limit(const Job& job, Duration limit);
  // For all the jobs of a submission. Throws InputError if they would then wait for themselves.
  void check_dependencies(std::int64_t program, const Dependencies& dependencies) const;
  void set_dependencies(std::int64_t program, const Dependencies& dependencies);
  void cancel(JobRange jobs, const std::string& note);
  void stop(JobId id, StopReason reason);  // Its run, whatever its protection.

  [[nodiscard]] Sweeps& sweeps() { return sweeps_; }
  void recheck_members();  // See JobContext.
  [[nodiscard]] bool owner_has_left_budget(const Job& job) const;

  // One job's end may release or cancel any number of others, so that is done a part at a time. True if it did any.
  bool catch_up(std::chrono::steady_clock::time_point until);
  [[nodiscard]] Time next_recheck() const;

 private:
  class Effects;

  [[nodiscard]] Situation situation_of(const Job& job) const;
  [[nodiscard]] bool needs_no_gpu_slot(const Job& job) const;
  std::vector<JobId> find_former_members();  // Returns those of their jobs that are yet to be held.
  void count(const Job& job, int more);
  void place(const Job& job);
  void follow_slots(const Job& job);
  void give_up_slots(const Job& job);
  JobId take_recheck();
  void recheck_soon(const std::vector<JobId>& jobs);
  void retire(JobId id);

  Control& control_;
  JobWriter writer_;
  JobMarks marks_;
  LiveJobs live_;
  std::map<std::string, int, std::less<>> counts_;
  std::map<uid_t, int> counts_by_uid_;
  JobId next_id_{1};
  std::set<std::pair<BudgetId, std::string>> former_members_;  // Of those who have live jobs there.
  DependencyGates gates_;
  Slots<JobId> array_slots_;
  Slots<std::string> no_gpu_slots_;  // By person.
  std::set<std::pair<Time, JobId>> rechecks_;
  std::deque<JobId> due_rechecks_;
  std::deque<JobId> of_returned_members_;  // Due too, but found anew at each change of members.
  Sweeps sweeps_{control_};
  ProgramWriter programs_;
};

}  // namespace bursar
