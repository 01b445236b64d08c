#include "core/scheduler.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/policy/admission.hpp"
#include "core/policy/bookings.hpp"
#include "core/policy/pass.hpp"
#include "core/scheduler_state.hpp"

namespace bursar {
namespace {

using core::Cluster;
using core::LiveJob;
using core::Phase;

void sort_allowed_nodes(JobRequest& job) {
  for (JobRole& role : job.roles) std::ranges::sort(role.allowed_nodes);
  if (!job.allowed_nodes) return;
  std::vector<std::string> names = *job.allowed_nodes;
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  job.allowed_nodes = std::make_shared<const std::vector<std::string>>(std::move(names));
}

}  // namespace

Scheduler::Scheduler(Settings settings, Time now, const History& history)
    : state_(std::make_unique<State>(State{.settings = std::move(settings), .now = now})) {
  for (const CapacityStep& step : history.capacity) state_->open_cluster(step.cluster);
  for (const ShareStep& step : history.shares) state_->open_cluster(step.cluster);
  for (Cluster& cluster : state_->clusters) cluster.recall(history);
}

Scheduler::Scheduler(const Scheduler& other) : state_(std::make_unique<State>(*other.state_)) {}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(const Scheduler& other) { return *this = Scheduler{other}; }
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::advance(Time now) {
  if (now <= state_->now) return;
  state_->now = now;
  for (Cluster& cluster : state_->clusters) cluster.advance(now);
}

Plan Scheduler::pass(std::span<const std::string> watched) {
  while (is_refitting()) refit_some();
  const auto is_watched = [&](const std::string& name) { return std::ranges::count(watched, name) > 0; };
  auto clusters = state_->clusters | std::views::filter([&](const Cluster& each) { return !is_watched(each.name()); });
  if (state_->clusters.size() == 1) {
    for (Cluster& cluster : clusters) core::run_pass(cluster);
  } else {
    // The emptiest first, so that a job with a choice stops nobody while another cluster has room.
    std::vector<Cluster*> order;
    for (Cluster& cluster : clusters) {
      cluster.carry_out_due();
      order.push_back(&cluster);
    }
    std::ranges::sort(order, {}, [](const Cluster* cluster) {
      return std::tuple{-cluster->nodes().index(core::Depth::idle).gpus(),
                        -cluster->nodes().index(core::Depth::open).gpus(), std::string_view{cluster->name()}};
    });
    // A job that finds room on one cluster gives up its booking on another, which may have had its turn.
    const auto has_fresh_room = [](const Cluster& cluster) { return cluster.nodes().any_fresh(true); };
    for (bool again = true; again;) {
      for (Cluster* cluster : order) {
        core::run_pass(*cluster);
        state_->settle_shared_jobs(*cluster);
      }
      again = std::exchange(state_->offered_again, false) || std::ranges::any_of(clusters, has_fresh_room);
    }
  }
  Plan plan = state_->take_plan();
  std::erase_if(plan.stops, [&](const Run& run) { return is_watched(run.cluster); });
  for (const Cluster& cluster : clusters) plan.next_pass = std::min(plan.next_pass, core::next_pass(cluster));
  return plan;
}

Plan Scheduler::observe() {
  Plan plan = state_->take_plan();
  plan.stops.clear();
  return plan;
}

void Scheduler::set_settings(Settings settings) {
  settings.window = state_->settings.window;
  settings.baseline = state_->settings.baseline;
  for (Settings& own : settings.clusters) {
    own.window = state_->settings.on(own.cluster).window;
    own.baseline = settings.baseline;
  }
  state_->settings = settings;
  for (Cluster& cluster : state_->clusters) cluster.set_settings(settings.on(cluster.name()));
}

void Scheduler::set_budgets(BudgetTree budgets) {
  state_->budgets = std::move(budgets);
  for (Cluster& cluster : state_->clusters) cluster.set_budgets(state_->budgets);
}

void Scheduler::add_budget(Budget budget) {
  const BudgetId added = budget.id;
  state_->budgets.put(std::move(budget));
  for (Cluster& cluster : state_->clusters) cluster.set_budgets(state_->budgets, added);
}

bool Scheduler::is_refitting() const { return std::ranges::any_of(state_->clusters, &Cluster::is_refitting); }

void Scheduler::refit_some() {
  for (Cluster& cluster : state_->clusters) cluster.refit_some();
}

void Scheduler::set_node(const NodeSpec& node) { state_->open_cluster(node.cluster).set_node(node); }

void Scheduler::remove_node(NodeRef node) {
  const auto [cluster, index] = state_->node(node);
  cluster.remove_node(index);
}

void Scheduler::set_service(NodeRef node, Service service) {
  const auto [cluster, index] = state_->node(node);
  cluster.set_service(index, service);
}

void Scheduler::set_maintenance(NodeRef node, std::vector<Maintenance> windows) {
  const auto [cluster, index] = state_->node(node);
  cluster.set_maintenance(index, std::move(windows));
}

void Scheduler::set_held_by_others(NodeRef node, Resources held, std::vector<int> slots) {
  const auto [cluster, index] = state_->node(node);
  std::erase_if(slots, [gpus = cluster.node(index).capacity.gpus](int slot) { return slot >= gpus; });
  cluster.set_held_by_others(index, held, core::slot_set(slots));
}

std::expected<ReservationStatus, ReservationRefusal> Scheduler::check(const Reservation& wanted) const {
  const auto planned = state_->plan_reservation(wanted);
  if (!planned) return std::unexpected(planned.error());
  return state_->find_cluster(planned->terms.cluster)->status_of(*planned);
}

std::expected<ReservationStatus, ReservationRefusal> Scheduler::reserve(const Reservation& wanted) {
  auto planned = state_->plan_reservation(wanted);
  if (!planned) return std::unexpected(planned.error());
  Cluster& cluster = *state_->find_cluster(planned->terms.cluster);
  ReservationStatus status = cluster.status_of(*planned);
  if (cluster.find_reservation(wanted.id) != nullptr) {
    cluster.move_end(wanted.id, wanted.end);
    return status;
  }
  cluster.add_reservation(std::move(*planned));
  for (const LiveJob& job : cluster.jobs()) {
    if (job.waits() && job.shape.reservation == wanted.id) state_->discard_outside(&cluster, job.request.id);
  }
  return status;
}

void Scheduler::end_reservation(ReservationId id, Time at) {
  Cluster* cluster = state_->cluster_of(id);
  if (cluster != nullptr && at < cluster->find_reservation(id)->terms.end) cluster->move_end(id, at);
}

std::expected<Admission, Refusal> Scheduler::check(const JobRequest& job) const {
  if (!job.allowed_nodes) return core::check_job(state_->clusters, state_->settings, state_->budgets, job);
  JobRequest sorted = job;
  sort_allowed_nodes(sorted);
  return core::check_job(state_->clusters, state_->settings, state_->budgets, sorted);
}

std::expected<Admission, Refusal> Scheduler::submit(JobRequest job) {
  for (Cluster& cluster : state_->clusters) cluster.recount_capacity();
  auto admission = check(job);
  if (admission) restore_job(std::move(job));
  return admission;
}

std::expected<Admission, Refusal> Scheduler::update(JobRequest job) {
  const auto place = state_->waiting(job.id);
  auto admission = check(job);
  if (!admission) return admission;
  if (job.past_runs > 0) place.cluster.keep_waiting_time(place.index);
  withdraw(job.id);
  restore_job(std::move(job));
  return admission;
}

void Scheduler::withdraw(JobId job) {
  state_->waiting(job);
  state_->discard_outside(nullptr, job);
}

void Scheduler::stop(JobId job, StopReason reason, bool refund) {
  const auto place = state_->running(job);
  place.cluster.signal_stop(place.index, std::move(reason), refund);
}

void Scheduler::started(JobId job, Time at) {
  const auto place = state_->running(job);
  place.cluster.confirm_start(place.index, std::min(std::max(at, place.job().start), state_->now));
}

void Scheduler::stuck(JobId job) {
  const auto place = state_->running(job);
  place.cluster.mark_stuck(place.index);
}

void Scheduler::set_idle(JobId job, bool idle) {
  const auto place = state_->running(job);
  place.cluster.set_idle(place.index, idle);
}

void Scheduler::set_in_use(JobId job, bool in_use) {
  const auto place = state_->running(job);
  place.cluster.set_in_use(place.index, in_use);
}

bool Scheduler::suspend(JobId job, int memory_mib) {
  const auto place = state_->running(job);
  return place.cluster.suspend(place.index, memory_mib);
}

void Scheduler::end_suspension(JobId job) {
  for (Cluster& cluster : state_->clusters) cluster.end_suspension(job);
}

void Scheduler::set_saves(JobId job, Saves saves) {
  const auto place = state_->running(job);
  place.cluster.set_saves(place.index, saves);
}

Run Scheduler::ended(JobId job, Time at, bool finished) {
  const auto place = state_->running(job);
  return place.cluster.end_run(place.index, at, finished);
}

Run Scheduler::adopt(JobId job, const std::vector<std::string>& nodes, Time at, std::vector<std::string> role_nodes) {
  const auto place = state_->waiting(job);
  const JobRequest request = place.job().request;
  const auto first = nodes.empty() || request.clusters.size() == 1 ? std::nullopt : state_->find_node(nodes.front());
  const std::string cluster = first ? first->first.name() : place.cluster.name();
  const bool funded = place.job().funded;
  const auto is_reserved = [&](const std::string& name) {
    const auto node = place.cluster.nodes().find(name);
    return node && Cluster::is_open_for(place.cluster.node(*node), request.reservation);
  };
  const auto reservation = std::ranges::all_of(nodes, is_reserved) ? place.job().shape.reservation : std::nullopt;
  // Where whoever started it has not said where its roles are, they are charged all the same.
  std::size_t role_pods = 0;
  for (const JobRole& role : request.roles) role_pods += nodes.empty() ? 0 : static_cast<std::size_t>(role.count);
  role_nodes.resize(role_pods, nodes.empty() ? "" : nodes.front());
  withdraw(job);
  restore_run(request, {.number = request.past_runs + 1,
                        .cluster = cluster,
                        .nodes = nodes,
                        .role_nodes = role_nodes,
                        .funded = funded,
                        .reservation = reservation,
                        .start = std::min(at, state_->now),
                        .started = true});
  const auto adopted = state_->running(job);
  return adopted.cluster.run_of(adopted.job());
}

void Scheduler::restore_job(JobRequest job) {
  sort_allowed_nodes(job);
  state_->enqueue(std::move(job));
}

void Scheduler::restore_run(JobRequest job, const Run& run) {
  sort_allowed_nodes(job);
  state_->open_cluster(run.cluster).resume_run(std::move(job), run);
}

void Scheduler::restore_bookings(std::vector<Booking> bookings) {
  // Each job that takes its room again counts those before it against its caps, so the earliest goes first.
  std::ranges::stable_sort(bookings, {}, [](const Booking& booking) {
    return booking.cause == BookingCause::clearing ? booking.start_by : kNever;
  });
  for (const Booking& booking : bookings) {
    if (booking.nodes.empty()) continue;
    const auto node = state_->find_node({booking.cluster, booking.nodes.front()});
    const auto index = node ? node->first.find(booking.job) : std::nullopt;
    if (!node || !index) continue;
    core::restore_booking(node->first, node->first.job(*index), booking);
    state_->settle_booking(node->first, booking.job);
  }
}

void Scheduler::restore_reservation(const ReservationStatus& reservation) {
  state_->open_cluster(reservation.terms.cluster).restore_reservation(reservation);
}

void Scheduler::restore_suspension(const Suspension& suspension) {
  state_->open_cluster(suspension.cluster).restore_suspension(suspension);
}

}  // namespace bursar
