#include "core/scheduler_state.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/policy/admission.hpp"
#include "core/policy/explain.hpp"
#include "core/policy/reservations.hpp"

namespace bursar {
namespace {

using core::Cluster;
using core::JobIndex;
using core::LiveJob;
using core::Phase;

template <typename Item>
void move_append(std::vector<Item>& from, std::vector<Item>& to) {
  if (to.empty()) {
    to.swap(from);
  } else {
    std::ranges::move(from, std::back_inserter(to));
    from.clear();
  }
}

}  // namespace

Cluster& Scheduler::State::open_cluster(std::string_view name) {
  const auto found = std::ranges::find(clusters, name, &Cluster::name);
  if (found != clusters.end()) return *found;
  Cluster& cluster = clusters.emplace_back(std::string{name}, settings.on(name), now);
  if (!budgets.budgets().empty()) cluster.set_budgets(budgets);
  return cluster;
}

Cluster* Scheduler::State::find_cluster(std::string_view name) {
  const auto found = std::ranges::find(clusters, name, &Cluster::name);
  return found == clusters.end() ? nullptr : &*found;
}

std::optional<Scheduler::State::Place> Scheduler::State::find(JobId id) {
  std::optional<Place> best;
  for (Cluster& cluster : clusters) {
    const auto index = cluster.find(id);
    if (index && (!best || cluster.job(*index).phase > best->job().phase)) best.emplace(cluster, *index);
  }
  return best;
}

Scheduler::State::Place Scheduler::State::waiting(JobId id) {
  const auto place = find(id);
  if (!place || !place->job().waits()) throw std::out_of_range("the scheduler has no such waiting job");
  return *place;
}

Scheduler::State::Place Scheduler::State::telling(JobId id) {
  const Place first = waiting(id);
  if (clusters.size() == 1 || first.job().phase != Phase::waiting) return first;
  std::optional<Place> with_nodes;
  for (Cluster& cluster : clusters) {
    const auto index = cluster.find(id);
    if (!index) continue;
    const WaitCause cause = core::wait_reason(cluster, cluster.job(*index)).cause;
    if (cause == WaitCause::debug_nodes || cause == WaitCause::overdrawn) return {cluster, *index};
    if (cause != WaitCause::no_nodes && !with_nodes) with_nodes.emplace(cluster, *index);
  }
  return with_nodes.value_or(first);
}

Scheduler::State::Place Scheduler::State::running(JobId id) {
  const auto place = find(id);
  if (!place || !place->job().runs()) throw std::out_of_range("the scheduler has no such running job");
  return *place;
}

std::optional<std::pair<Cluster&, core::NodeIndex>> Scheduler::State::find_node(NodeRef wanted) {
  for (Cluster& cluster : clusters) {
    if (!wanted.cluster.empty() && wanted.cluster != cluster.name()) continue;
    const auto index = cluster.nodes().find(wanted.name);
    if (index && !cluster.node(*index).removed) return {{cluster, *index}};
  }
  return std::nullopt;
}

std::pair<Cluster&, core::NodeIndex> Scheduler::State::node(NodeRef wanted) {
  const auto found = find_node(wanted);
  if (!found) throw std::out_of_range("the scheduler has no such node");
  return *found;
}

void Scheduler::State::enqueue(JobRequest job) {
  if (find(job.id)) throw std::logic_error("the scheduler already has this job");
  if (clusters.size() == 1 && core::may_use(clusters.front(), job)) {
    clusters.front().submit(std::move(job));
    return;
  }
  if (const Cluster* home = core::home_of(clusters, job)) {
    find_cluster(home->name())->submit(std::move(job));
    return;
  }
  std::vector<Cluster*> able;
  for (Cluster& cluster : clusters) {
    if (core::could_run(cluster, job)) able.push_back(&cluster);
  }
  const auto over_limits = [&](Cluster* cluster) {
    return core::breach_of_limits(cluster->settings(), job).has_value();
  };
  if (!std::ranges::all_of(able, over_limits)) std::erase_if(able, over_limits);
  // A job is not free by accident on one cluster while its budget has a share of another.
  const auto no_share = [&](Cluster* cluster) { return !cluster->has_share(job.budget); };
  if (job.min_runtime > Duration::zero() && !std::ranges::all_of(able, no_share)) std::erase_if(able, no_share);
  if (able.empty()) {
    const bool anywhere = job.clusters.empty();
    able.push_back(anywhere && !clusters.empty() ? &clusters.front()
                                                 : &open_cluster(anywhere ? kDefaultCluster : job.clusters.front()));
  }
  for (Cluster* cluster : able) cluster->submit(job);
}

void Scheduler::State::discard_outside(const Cluster* kept, JobId id) {
  for (Cluster& cluster : clusters) {
    const auto index = &cluster == kept ? std::nullopt : cluster.find(id);
    if (index) cluster.discard(*index);
  }
}

void Scheduler::State::settle_shared_jobs(const Cluster& decided) {
  for (const Run& run : decided.plan().starts) discard_outside(&decided, run.job);
  for (const Booking& booking : decided.plan().bookings) settle_booking(decided, booking.job);
}

void Scheduler::State::settle_booking(const Cluster& decided, JobId job) {
  const auto index = decided.find(job);
  if (!index) return;
  const Phase phase = decided.job(*index).phase;
  if (phase >= Phase::clearing) discard_outside(&decided, job);
  for (Cluster& other : clusters) {
    const auto there = &other == &decided ? std::nullopt : other.find(job);
    if (there)
      other.set_booked_elsewhere(*there, phase == Phase::waiting ? std::nullopt : decided.job(*index).booked_by);
    if (!there && &other != &decided && phase == Phase::waiting) offer_again(other, decided.job(*index));
  }
}

void Scheduler::State::offer_again(Cluster& cluster, const LiveJob& job) {
  if (!core::could_run(cluster, job.request) || (job.funded && !cluster.has_share(job.request.budget))) return;
  if (core::breach_of_limits(cluster.settings(), job.request) || core::home_of(clusters, job.request) != nullptr)
    return;
  cluster.submit(job.request);
  offered_again = true;
}

Plan Scheduler::State::take_plan() {
  Plan plan;
  for (Cluster& cluster : clusters) {
    Plan decided = cluster.take_plan();
    move_append(decided.starts, plan.starts);
    move_append(decided.stops, plan.stops);
    move_append(decided.bookings, plan.bookings);
    move_append(decided.shares, plan.shares);
    move_append(decided.capacity, plan.capacity);
    move_append(decided.harms, plan.harms);
    move_append(decided.reservations, plan.reservations);
    move_append(decided.unused, plan.unused);
  }
  return plan;
}

Cluster* Scheduler::State::cluster_of(ReservationId id) {
  const auto found =
      std::ranges::find_if(clusters, [&](const Cluster& each) { return each.find_reservation(id) != nullptr; });
  return found == clusters.end() ? nullptr : &*found;
}

std::expected<core::LiveReservation, ReservationRefusal> Scheduler::State::plan_reservation(const Reservation& wanted) {
  if (const Cluster* made = cluster_of(wanted.id)) return core::plan_reservation(*made, wanted);
  std::optional<ReservationRefusal> best;
  for (const Cluster& cluster : clusters) {
    if (!wanted.cluster.empty() && wanted.cluster != cluster.name()) continue;
    auto planned = core::plan_reservation(cluster, wanted);
    if (planned) return planned;
    if (!best || planned.error().earliest.value_or(kNever) < best->earliest.value_or(kNever)) best = planned.error();
  }
  return std::unexpected(best.value_or(ReservationRefusal{"that cluster has no nodes; wait until one joins"}));
}

}  // namespace bursar
