#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/plan.hpp"
#include "engine/events.hpp"
#include "engine/orders.hpp"
#include "server/jobs/job.hpp"
#include "store/shares.hpp"

namespace bursar {

class Control;

// The runs that have not ended. Each decision is stored before the engine hears of it, and each report changes the
// ledger at most once, so a crash between any two steps neither launches nor charges twice.
class Runs {
 public:
  explicit Runs(Control& control) : control_{control} {}

  void restore();
  void restore_bookings();

  [[nodiscard]] const RunRecord* find(JobId job) const;

  void carry_out(const Plan& plan);
  void collect_stops();  // Those that the Scheduler made while its plans were only observed.
  void stop(Job& job, StopReason reason);
  void end_booking(JobId job);

  bool enforce_time_limits();  // True if it stopped any.
  [[nodiscard]] Time next_time_limit() const { return limits_.empty() ? kNever : limits_.begin()->first; }

  // What engines report.
  void started(const RunStarted& event, Time at);
  void ended(const RunEnded& event, Time at);
  void adopt(Job& job, const JobStartedOutside& event, Time at);

  // Reconciling.
  [[nodiscard]] std::vector<KnownJob> known_on(std::string_view cluster) const;
  void repeat_orders(std::string_view cluster);
  void give_orders(const Job& job);  // Whichever its run is waiting for.

 private:
  RunRecord& begin(Job& job, const Run& run);
  void record_start(Job& job, RunRecord& run, const std::string& log_location);
  void follow_stop(RunRecord& run);
  void explain_ending(const RunRecord& run, const RunEnded& event);
  void settle(Job& job, const RunRecord& run, const RunEnded& report, RunEnding ending, bool waits_again);
  [[nodiscard]] bool keeps_failing_to_start(const Job& job) const;
  [[nodiscard]] RunRecord* current(JobId job, int number);
  [[nodiscard]] Job& job_of(const Run& run) const;
  [[nodiscard]] LaunchOrder launch_order(const Job& job, const RunRecord& run) const;
  void order_stop(const Job& job, const RunRecord& run);

  Control& control_;
  std::map<JobId, RunRecord> live_;
  ShareWriter shares_;
  std::set<JobId> booked_;
  std::set<std::pair<Time, JobId>> limits_;
};

}  // namespace bursar
