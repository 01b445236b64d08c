#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/cluster/allowances.hpp"
#include "core/cluster/block_list.hpp"
#include "core/cluster/live_job.hpp"
#include "core/cluster/live_reservation.hpp"
#include "core/cluster/nodes.hpp"
#include "core/cluster/queue.hpp"
#include "core/ledger/ledger.hpp"
#include "core/plan.hpp"
#include "core/settings.hpp"

namespace bursar::core {

// In the order that they are served. A job in the debug lane also waits among the funded ones.
enum class QueueKind : std::uint8_t { debug, funded, free };
inline constexpr std::array kQueueKinds{QueueKind::debug, QueueKind::funded, QueueKind::free};

// Nodes that hold a job for certain once the victims, and the runs already leaving them, have gone.
struct Placement {
  std::vector<NodeIndex> nodes;
  std::vector<NodeIndex> role_nodes;
  JobSet victims;
  std::vector<JobIndex> must_leave;  // Runs elsewhere that would keep its budget over max_gpus.
  std::optional<Time> by;            // For a booking: when the runs that it counts on have gone.
  bool through_lane = false;
};

// A funded run past its protection, on one of its nodes.
struct UnprotectedRun {
  JobIndex job = 0;
  NodeIndex node = 0;
  int gpus = 0;
};
using UnprotectedRuns = AccountTree<std::vector<UnprotectedRun>, Tier>;  // With the worst tier in each subtree.

// All that is known about one cluster. It keeps itself consistent and decides nothing: the functions in policy/ read
// it, and a pass tells it what they decided.
class Cluster {
 public:
  Cluster(std::string name, const Settings& settings, Time now)
      : name_(std::move(name)), settings_(settings), now_(now), ledger_(settings, now) {
    move_horizon();
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Time now() const { return now_; }
  // Any run that is stopped now has gone by then.
  [[nodiscard]] Time after_grace() const { return now_ + settings_.max_grace; }
  // A baseline has no debug lane and no bookings, and does not weigh what a preemption wastes.
  [[nodiscard]] bool is_baseline() const { return settings_.baseline != nullptr; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] const Nodes& nodes() const { return nodes_; }
  [[nodiscard]] const Node& node(NodeIndex index) const { return nodes_[index]; }
  [[nodiscard]] auto jobs() const { return jobs_.all(); }
  [[nodiscard]] const LiveJob& job(JobIndex index) const { return jobs_[index]; }
  [[nodiscard]] const Plan& plan() const { return plan_; }  // What was decided since it was last taken.
  Plan take_plan();
  // Differs after any change to a node or a job, to the time, the budgets or the settings.
  [[nodiscard]] std::uint64_t version() const { return changes_ + nodes_.changes(); }

  // waiting.cpp: a job's way in, through the queues and bookings, and out.
  [[nodiscard]] std::optional<JobIndex> find(JobId id) const;
  [[nodiscard]] bool has_share(BudgetId budget) const {
    const AccountIndex account = ledger_.account_of(budget);
    return ledger_.fraction(account) > 0 && !ledger_[account].exhausted;
  }
  [[nodiscard]] Commitment held_by(PersonIndex person, AccountIndex under) const;
  // The job as it would run here. Empty if it names a GPU type that the cluster has never had.
  [[nodiscard]] std::optional<Shape> shape_of(const JobRequest& request) const;
  [[nodiscard]] bool qualifies_for_lane(const JobRequest& request, const Shape& shape) const;
  [[nodiscard]] const Queue& queue(QueueKind kind) const { return queues_[std::to_underlying(kind)]; }
  [[nodiscard]] const Backlog& backlog(SpenderIndex spender) const { return backlogs_[spender]; }  // Funded jobs.
  [[nodiscard]] const std::vector<JobIndex>& booked() const { return booked_; }  // The oldest booking first.
  [[nodiscard]] bool has_booking_of(AccountIndex account, int least_gpus) const {
    const auto found = booked_sizes_.lower_bound({account, least_gpus});
    return found != booked_sizes_.end() && found->first == account;
  }
  [[nodiscard]] Booking booking_of(const LiveJob& job, BookingCause cause) const;
  // From `start`, when a job that may first have to wait for victims is sure to be stoppable and gone.
  [[nodiscard]] Time span_end(const Shape& shape, Time start) const {
    return start + std::max(shape.min_runtime, settings_.max_grace) + shape.grace;
  }

  void set_budgets(const BudgetTree& tree, std::optional<BudgetId> added = {});  // If that is all that differs.
  [[nodiscard]] bool is_refitting() const { return next_to_refit_.has_value(); }
  void refit_some();
  // How many of so many GPUs the jobs of other budgets are waiting for, and could use.
  [[nodiscard]] int wanted_by_others(AccountIndex account, int gpus) const;
  void submit(JobRequest request) { enqueue(admit(std::move(request))); }
  void discard(JobIndex index);
  // Gives a job with a range another size until it is next queued. It gives up any booking, but not the promised time.
  void resize(JobIndex index, int nodes);
  void keep_waiting_time(JobIndex index) { requeued_at_[jobs_[index].request.id] = jobs_[index].waiting_since; }
  Queue& queue_to_serve(QueueKind kind) { return queues_[std::to_underlying(kind)]; }
  // Sets a waiting job's nodes aside from `start_by` on, or moves its booking.
  void book(JobIndex index, Placement room, Time start_by, BookingCause cause);
  void restore_booking(JobIndex index, const Booking& booking);  // As a booking, even if the job was clearing its room.
  void set_booked_elsewhere(JobIndex index, std::optional<Time> start_by);
  Rejection& rejection_of(JobIndex booked) { return jobs_[booked].rejection; }
  void recount_least(Line& line) const;
  void count_idling(JobIndex booked);  // As harm: the GPUs that have idled for it since the last count.
  void add_harm(AccountIndex account, Charge amount);

  // handover.cpp: room passing from idle GPUs and stopped runs to the job that they were stopped for.
  [[nodiscard]] const UnprotectedRuns& unprotected_runs() const { return unprotected_; }
  // The jobs of a budget or a subtree that run or are clearing their room, and how soon one could have left its nodes.
  [[nodiscard]] std::vector<JobIndex> holders_under(AccountIndex level) const;
  [[nodiscard]] Time gone_by(const LiveJob& holder) const;
  // What the job needs of a node in order to have `each` of it.
  [[nodiscard]] static Need need_on(const Node& node, const LiveJob& job, const Resources& each) {
    return job.shape.gpu_memory_mib == 0 && job.shape.tie.node == kAnyNode ? Need{each}
                                                                           : need_of_slots(node, job.shape, each);
  }
  // The same, narrowed to its booked slots. A part of a GPU also keeps to its side of a reserved node, as `side_of`
  // gives it for `stopped` and `by`.
  [[nodiscard]] Need need_on_side(const Node& node, const LiveJob& job, const Resources& each, const JobSet& stopped,
                                  Time by) const {
    Need need = need_on(node, job, each);
    if (job.has_booked_slots()) need.slots &= job.slots_on(node.index);
    if (need.of_slot == kWholeSlot || !keeps_to_side(node, job)) return need;
    const Side side = side_of(node, job.shape.reservation, stopped, by);
    need.slots &= side.left.gpus > 0 ? ~side.foreign_slots : side.own_slots;
    return need;
  }
  // At the latest; kNever while a victim is itself still waiting for its room.
  [[nodiscard]] Time clear_by(const Placement& placement) const;
  // Launches the job, or stops the victims, each for its reason, and holds their room.
  void take_room(JobIndex index, Placement placement, std::vector<StopReason> reasons);

  // runs.cpp: a run's life, from its launch to its end.
  [[nodiscard]] Run run_of(const LiveJob& job) const;
  [[nodiscard]] const Allowance& allowance(PersonIndex person) const { return allowances_[person]; }
  [[nodiscard]] Time lane_used_at() const { return lane_used_at_; }

  void advance(Time now);
  // Launches the jobs whose room is clear, and stops the runs whose time on a draining or booked node is up.
  void carry_out_due();
  void confirm_start(JobIndex index, Time at, bool is_restored = false);
  void signal_stop(JobIndex index, StopReason reason, bool refund = false);  // Now, whatever its protection.
  void mark_stuck(JobIndex index);
  void set_idle(JobIndex index, bool idle);
  void set_in_use(JobIndex index, bool in_use);
  void set_saves(JobIndex index, const Saves& saves);
  Run end_run(JobIndex index, Time at, bool finished);
  void resume_run(JobRequest request, const Run& run);  // It began before a restart, or by someone else's decision.
  void recall(const History& history);

  // suspensions.cpp: the memory of frozen processes, and their ties to GPUs.
  [[nodiscard]] std::optional<Suspension> suspension(JobId job) const;
  bool suspend(JobIndex index, int memory_mib);
  void restore_suspension(const Suspension& suspension);
  void end_suspension(JobId job);

  // calendar.cpp: reservations as spans on nodes, and the charge for what they leave unused.
  [[nodiscard]] const std::map<ReservationId, LiveReservation>& reservations() const { return reservations_; }
  [[nodiscard]] const LiveReservation* find_reservation(
      std::optional<ReservationId> id) const;  // Null once it has ended.
  [[nodiscard]] ReservationStatus status_of(const LiveReservation& reservation) const;
  // Open reservations divide a node into sides: one for each, and one for all other funded jobs. This is what a side
  // has left once `stopped` have gone, and the slots of its parts and of the other sides'. A run that is to leave when
  // its protection ends still counts, unless it has gone `by` then.
  struct Side {
    Resources left;
    SlotSet own_slots = 0;
    SlotSet foreign_slots = 0;
  };
  [[nodiscard]] Side side_of(const Node& node, std::optional<ReservationId> side, const JobSet& stopped,
                             Time by = kNever) const;
  // All funded jobs do, but one that was booked to have gone before the reservations begin.
  [[nodiscard]] bool keeps_to_side(const Node& node, const LiveJob& job) const {
    const auto meets = [&](const Span& span) { return span.open && span.begin < span_end(job.shape, *job.booked_by); };
    return node.is_reserved && job.funded && (!job.booked_by || std::ranges::any_of(node.spans, meets));
  }
  [[nodiscard]] static bool is_open_for(const Node& node, std::optional<ReservationId> reservation);

  void add_reservation(LiveReservation reservation);
  void restore_reservation(const ReservationStatus& stored);
  void move_reservation(ReservationId id, std::vector<ReservedSite> sites, bool settled, Time review_at);
  void move_end(ReservationId id, Time at);
  void schedule_stop(JobIndex index, StopReason reason);  // Now, or as soon as its protection ends.

  // service.cpp: nodes entering and leaving service, and what that does to their jobs and to the capacity.
  [[nodiscard]] GpuCounts gpu_counts() const;
  [[nodiscard]] NodeStatus status_of(const Node& node) const;
  [[nodiscard]] Time next_deadline() const;  // When a protection ends, a node closes or a reservation moves on.
  [[nodiscard]] bool is_dependable(const Node& node) const;  // In service, or out for maintenance that has an end.
  [[nodiscard]] bool is_kept_for_debug(NodeIndex node) const {
    return kept_from_ && nodes_.by_readiness().gpus_on(node) >= std::to_underlying(*kept_from_);
  }
  // How many of those have so many GPUs without a funded victim.
  [[nodiscard]] int kept_with(int open_gpus) const { return kept_from_ ? nodes_.at_least(*kept_from_, open_gpus) : 0; }
  [[nodiscard]] bool has_free_runs() const { return free_gpus_ > 0 || !shared_gpus_.empty(); }  // It may, at least.
  [[nodiscard]] bool keeps_nodes() const { return kept_from_.has_value(); }
  [[nodiscard]] bool has_broken_promises() const { return !broken_promises_.empty(); }

  void set_settings(const Settings& settings);
  void set_node(const NodeSpec& spec);
  void remove_node(NodeIndex index);
  void set_service(NodeIndex index, Service service);
  void set_maintenance(NodeIndex index, std::vector<Maintenance> windows);
  void set_held_by_others(NodeIndex index, Resources held, SlotSet slots);
  void keep_for_debug(std::optional<Readiness> from);  // The nodes that are at least this ready, or none.
  void recount_capacity();  // Tells the ledger and the plan of any change in what is in service.
  std::vector<NodeIndex> take_fresh_nodes(bool funded) { return nodes_.take_fresh(funded); }
  void offer_again(bool funded, NodeIndex index) { nodes_.freshen_for(funded, index); }
  // Sends a booked or clearing job back to the queue, since the room promised to it has failed.
  void break_promise(JobIndex index);
  std::vector<JobIndex> take_broken_promises() { return std::exchange(broken_promises_, {}); }
  void report_lost_booking(JobIndex index);

 private:
  using Deadline = std::pair<Time, JobIndex>;
  using NodeList = std::shared_ptr<const std::vector<std::string>>;

  // The only way to change a phase, so that the queues, the counts and the ledger follow.
  void transition(JobIndex index, Phase next);
  void count_phase(JobIndex index, int sign);
  void recommit(LiveJob& job);
  PersonIndex person_of(SpenderIndex spender, std::string_view name);
  JobIndex admit(JobRequest request);  // Makes a record that is in no queue yet.
  void fit_to_cluster(LiveJob& job, bool promised, int nodes);
  void enqueue(JobIndex index);
  void dequeue(JobIndex index);  // Out of the queues, its booking or its clearing. It keeps its record.
  void hold_spans(JobIndex index, Placement room, Time start_by);
  void pass_on_delay(const LiveJob& job, Time planned, Time start);
  void release_spans(JobIndex index);

  static void assign_nodes(LiveJob& job, Placement& room);
  [[nodiscard]] static Need need_of_slots(const Node& node, const Shape& shape, const Resources& each);
  [[nodiscard]] SlotSet slots_for(const LiveJob& job, const Node& node, Time by) const;
  void name_slots_on(NodeIndex index);
  void choose_slots(LiveJob& job, Time by = kNever) const;
  void restore_slots(LiveJob& job, const std::vector<std::vector<int>>& slots) const;
  void move_in(JobIndex index);
  void take_from(JobIndex index, NodeIndex place, Node& node);
  void await(JobIndex successor, const Handover& handover);
  void await_own_side(LiveJob& job, JobSet leaving, std::optional<Time> by);
  void give_back_room(JobIndex index);
  void vacate(JobIndex index);
  void update_occupants(JobIndex index);  // Brings them in line with the job's phase.
  [[nodiscard]] std::vector<std::string> names_of(std::span<const NodeIndex> nodes) const;

  void launch(JobIndex index);
  void end_protection(LiveJob& job, Time at);
  void expire_protections();
  void draw_on_lane(const Run& run, Time unprotected);
  void wake_after_release(const LiveJob& job);
  void recall_runs(const std::vector<Run>& runs);

  void tie_job(JobId job, const Tie& tie);
  void hold_memory(const Tie& tie, int sign);
  [[nodiscard]] int idle_for(JobIndex booked) const;
  void requeue(JobIndex index);  // A waiting job whose shape has changed.

  [[nodiscard]] Time reserved_from(const LiveJob& job) const;  // When its reservation has all its nodes, or now.
  void follow_calendar();
  void lay_spans(const LiveReservation& reservation, int sign);
  void open_due_spans(const LiveReservation& reservation);
  void count_idling(const LiveReservation& reservation);
  void count_unused(LiveReservation& reservation, Time at);
  void count_reserved_run(const LiveJob& job, int sign, std::optional<Time> at);  // No time, if it was counted before.
  void protect_until_end(const LiveReservation& reservation);
  void close_reservation(const LiveReservation& reservation);
  void review_reservations();
  void add_dated_span(NodeIndex index, const Span& span);
  void move_horizon();

  void count_running(const LiveJob& job, int sign);
  [[nodiscard]] Room in_use_on(const Node& node) const;
  [[nodiscard]] Room room_of(const LiveJob& job, std::size_t place) const;  // On the place'th of its nodes.
  [[nodiscard]] CapacityStep count_capacity() const;
  void break_promises_on(NodeIndex index, const std::function<bool(const LiveJob&)>& is_broken);
  void break_promises_without_room(NodeIndex index);
  void close_due_nodes();

  std::string name_;
  Settings settings_;
  Time now_;
  Ledger ledger_;
  Allowances allowances_;
  Nodes nodes_;

  BlockList<LiveJob> jobs_;
  std::optional<JobIndex> next_to_refit_;
  std::vector<JobIndex> vacant_jobs_;
  boost::unordered_flat_map<JobId, JobIndex> jobs_by_id_;
  std::unordered_map<JobId, Time> requeued_at_;  // For jobs that are to be admitted anew, after a restart or an update.
  std::vector<NodeList> node_lists_;             // One copy of each, so that shapes compare by address.
  std::vector<std::shared_ptr<const std::vector<JobRole>>> role_lists_;
  std::vector<std::vector<SpenderIndex>> spenders_;  // By person.
  std::vector<std::optional<PersonIndex>> people_;   // By spender.
  std::map<JobId, Tie> suspended_;

  std::map<ReservationId, LiveReservation> reservations_;
  std::map<ReservationId, UnusedStep> unused_;  // The last step of each.
  Time calendar_due_ = kNever;
  std::set<std::pair<Time, NodeIndex>> far_spans_;  // Beginnings that have yet to come within the horizon.

  std::array<Queue, 3> queues_;
  std::vector<Backlog> backlogs_;  // By spender.
  std::vector<JobIndex> booked_;
  boost::container::flat_multiset<std::pair<AccountIndex, int>> booked_sizes_;  // Their GPUs.
  std::vector<JobIndex> broken_promises_;       // To be booked again, after a node's failure.
  std::vector<std::vector<JobIndex>> holders_;  // By account.
  UnprotectedRuns unprotected_;
  Time lane_used_at_ = Time::min();
  std::optional<Readiness> kept_from_;

  std::priority_queue<Deadline, std::vector<Deadline>, std::greater<>> protections_;  // May hold stale entries.
  std::vector<JobIndex> to_check_;  // Runs that a drain or a booking may now stop.
  std::vector<JobIndex> cleared_;   // Clearing jobs whose last victim has left.
  std::set<NodeIndex> closing_;     // Nodes with maintenance to come.

  CapacityStep capacity_;
  bool capacity_changed_ = false;
  int funded_gpus_ = 0;
  int free_gpus_ = 0;
  int queued_gpus_ = 0;
  int idle_only_jobs_ = 0;                                                   // That wait.
  std::map<std::pair<NodeIndex, SlotSet>, std::array<int, 2>> shared_gpus_;  // Their free and funded runs.

  std::uint64_t changes_ = 1;
  Plan plan_;
};

}  // namespace bursar::core
