#pragma once

#include <expected>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/budget_tree.hpp"
#include "core/job.hpp"
#include "core/node.hpp"
#include "core/plan.hpp"
#include "core/settings.hpp"
#include "core/views.hpp"

namespace bursar {

// Why a job can never run as it asks: one line, with the cause and the fix.
struct Refusal {
  std::string message;
};

// The whole policy, as a value: events and time go in, plans come out. It does no I/O and reads no clock, and a
// copy can be run forward on another thread.
//
// A caller's turn is advance(now), any number of events, then pass(). Naming a job or node that the scheduler
// does not have is a bug in the caller and throws std::out_of_range.
//
// To restart: construct it from the History, then set_budgets, set_node and set_service, restore_reservation,
// restore_run for each run that had not ended, restore_suspension, restore_job for each waiting job, and
// restore_bookings.
class Scheduler {
 public:
  Scheduler(Settings settings, Time now, const History& history = {});
  Scheduler(const Scheduler& other);
  Scheduler(Scheduler&& other) noexcept;
  Scheduler& operator=(const Scheduler& other);
  Scheduler& operator=(Scheduler&& other) noexcept;
  ~Scheduler();

  void advance(Time now);                                // An earlier time is ignored.
  Plan pass(std::span<const std::string> watched = {});  // It only observes the clusters named.
  Plan observe();  // The plan of a pass that starts and stops nothing, for a caller that only watches.

  // Configuration. The window and the baseline are fixed at construction.
  void set_settings(Settings settings);
  void set_budgets(BudgetTree budgets);  // Must have every budget that it had before: retire, never drop.
  void add_budget(Budget budget);        // One that the tree takes, as BudgetTree::put.
  void set_node(const NodeSpec& node);   // Adds or changes it; a cluster exists from its first node.
  void remove_node(NodeRef node);        // Its runs are stopped as on a dead node.
  void set_service(NodeRef node, Service service);
  void set_maintenance(NodeRef node, std::vector<Maintenance> windows);  // All that it has. They may overlap.
  void set_held_by_others(NodeRef node, Resources held, std::vector<int> slots = {});  // Which GPUs, if known.

  // New budgets may make waiting jobs free, or funded. Where they are thousands, set_budgets leaves most of them to the
  // next pass, or to a caller that would rather have it done a little at a time.
  [[nodiscard]] bool is_refitting() const;
  void refit_some();

  // Reservations. One that has ended is forgotten.
  [[nodiscard]] std::expected<ReservationStatus, ReservationRefusal> check(const Reservation& wanted) const;
  std::expected<ReservationStatus, ReservationRefusal> reserve(const Reservation& wanted);
  void end_reservation(ReservationId id, Time at);  // Sooner than it would have. By its beginning, this cancels it.

  // Jobs.
  [[nodiscard]] std::expected<Admission, Refusal> check(const JobRequest& job) const;
  std::expected<Admission, Refusal> submit(JobRequest job);
  std::expected<Admission, Refusal> update(JobRequest job);  // A waiting job; unchanged on refusal.
  void withdraw(JobId job);                                  // A waiting job.

  // Stops a run whatever its protection. If it is already stopping, only a cause that does not requeue is kept.
  // Either way the run is in the next plan's stops.
  void stop(JobId job, StopReason reason, bool refund = false);

  // What the engine reports. `at` may lie in the past.
  void started(JobId job, Time at);
  void stuck(JobId job);  // It outlived its kill: jobs that waited for its room are placed elsewhere.
  void set_idle(JobId job, bool idle);
  void set_in_use(JobId job, bool in_use);  // A session that someone is using. A new run begins without.
  void set_saves(JobId job, Saves saves);   // A running job. A new run begins with only `on_signal` known.
  // Returns the finished run. The job waits again if its stop requeues, it may resume (or never started) and it is
  // not `finished`; otherwise it is gone. Pass `finished` for a job that was done before the stop reached it.
  Run ended(JobId job, Time at, bool finished = false);

  // Sets memory aside for a stopping run on one node, which is to be frozen, and ties the job to its GPUs. False if the
  // node has not that much beside what it has promised. It lasts until the job's next start, whether or not the
  // scheduler has the job meanwhile.
  bool suspend(JobId job, int memory_mib);
  void end_suspension(JobId job);  // Its processes are gone, if it had any.

  // Records that a waiting job was started by someone else, at `at`, on nodes that need not have room.
  Run adopt(JobId job, const std::vector<std::string>& nodes, Time at, std::vector<std::string> role_nodes = {});

  // Never refused: the limits or the nodes may have changed since these were accepted.
  void restore_job(JobRequest job);
  void restore_run(JobRequest job, const Run& run);
  void restore_bookings(std::vector<Booking> bookings);
  void restore_reservation(const ReservationStatus& reservation);
  void restore_suspension(const Suspension& suspension);

  // Questions.
  [[nodiscard]] Time now() const;
  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] const BudgetTree& budgets() const;
  [[nodiscard]] std::vector<std::string> clusters() const;
  [[nodiscard]] std::vector<NodeStatus> nodes() const;
  [[nodiscard]] std::optional<NodeStatus> node(NodeRef node) const;
  [[nodiscard]] GpuCounts gpu_account(std::string_view cluster) const;
  [[nodiscard]] std::vector<BudgetStatus> budget_statuses(std::string_view cluster) const;  // In the tree's order.
  [[nodiscard]] Charge used_by(std::string_view person, BudgetId budget, std::string_view cluster) const;

  [[nodiscard]] const JobRequest* request(JobId job) const;  // Null for a job that it does not have.
  [[nodiscard]] std::optional<Run> run(JobId job) const;     // Empty unless it is running or stopping.
  [[nodiscard]] std::optional<Booking> booking(JobId job) const;
  [[nodiscard]] std::optional<Suspension> suspension(JobId job) const;
  [[nodiscard]] std::optional<ReservationStatus> reservation(ReservationId id) const;
  [[nodiscard]] std::vector<JobId> running() const;       // Stopping ones too, by id.
  [[nodiscard]] std::vector<JobId> queue() const;         // Every waiting job, in the order that a pass would try them.
  [[nodiscard]] WaitReason wait_reason(JobId job) const;  // Cheap enough to ask of every waiting job.
  [[nodiscard]] WaitExplanation explain_wait(JobId job) const;
  [[nodiscard]] Exposure exposure(JobId job) const;
  // The first stop that is already certain, or that a booking, a reservation or maintenance cannot do without.
  [[nodiscard]] std::optional<Stop> planned_stop(JobId job) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bursar
