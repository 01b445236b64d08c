#include "core/policy/explain.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

#include "core/cluster/service.hpp"
#include "core/cluster/waiting.hpp"
#include "core/policy/bookings.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/holdbacks.hpp"
#include "core/policy/node_offer.hpp"
#include "core/policy/order.hpp"

namespace bursar::core {
namespace {

constexpr std::size_t kJobsAheadNamed = 3;

template <typename Predicate>
bool enough_nodes(const Cluster& cluster, const Shape& shape, int with_gpus, Predicate helps) {
  int missing = shape.nodes;
  cluster.nodes.index(Depth::unprotected).scan(with_gpus, [&](NodeIndex index) {
    const Node& node = cluster.nodes[index];
    if (Nodes::suits(node, shape) && helps(node)) --missing;
    return missing > 0;
  });
  return missing <= 0;
}

bool has_unprotected_room(const Cluster& cluster, const LiveJob& job) {
  return enough_nodes(cluster, job.shape, job.shape.each.gpus, [&](const Node& node) {
    Resources room = node.idle;
    for (const Occupant& occupant : node.occupants) {
      if (occupant.preemptibility <= Preemptibility::unprotected) room += occupant.held;
    }
    return room.covers(job.shape.each) && keeps_promises(cluster, node, job, false);
  });
}

bool lacks_cover(const Cluster& cluster, const LiveJob& job) {
  return !is_covered(cluster, job) && !needs_no_cover(cluster, job);
}

WaitCause why_no_room(const Cluster& cluster, const LiveJob& job) {
  if (!enough_nodes(cluster, job.shape, 0, [&](const Node& node) { return node.capacity.covers(job.shape.each); })) {
    return WaitCause::no_nodes;
  }
  if (!within_caps(cluster, job.account, job.shape)) return WaitCause::max_gpus;
  if (!job.funded) return WaitCause::no_idle_gpus;
  if (!could_be_covered(cluster, job)) return WaitCause::never_covered;
  if (cluster.is_saving(job.account)) return WaitCause::saving_up;
  if (job.shape.nodes > 1) {
    if (lacks_cover(cluster, job)) return WaitCause::not_covered;
    if (is_pausing(cluster, job)) return WaitCause::pausing;
  }
  return has_unprotected_room(cluster, job) ? WaitCause::outranked : WaitCause::protected_runs;
}

// The reason, if a job could have had idle or lent GPUs but for a holdback.
std::optional<WaitReason> held_back_from_room(const Cluster& cluster, const LiveJob& job) {
  std::optional<WaitReason> reason;
  if (!job.exceeds_debug || !cluster.nodes.index(Depth::open).counts().might_hold(job.shape)) return reason;
  cluster.nodes.index(Depth::open).scan(job.shape.each.gpus, [&](NodeIndex index) {
    const Node& node = cluster.nodes[index];
    if (Nodes::suits(node, job.shape) && keeps_promises(cluster, node, job, false))
      reason = holdback(cluster, job, node);
    return !reason;
  });
  return reason;
}

bool rides_lane(const Cluster& cluster, const LiveJob& job) {
  return job.in_lane && cluster.allowances.has_room(job.person, job.shape, cluster.settings, cluster.now);
}

// The place of each budget's turn, for funded and for free jobs.
std::vector<std::size_t> turn_places(const Cluster& cluster, bool funded) {
  std::vector<std::uint32_t> owners = (funded ? cluster.funded : cluster.free).owners();
  if (funded) {
    std::ranges::sort(owners,
                      [&](AccountIndex left, AccountIndex right) { return budget_goes_first(cluster, left, right); });
  }
  std::vector<std::size_t> places(cluster.ledger.size());
  for (std::size_t place = 0; place < owners.size(); ++place) places[owners[place]] = place;
  return places;
}

}  // namespace

WaitReason wait_reason(const Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  if (job.phase == Phase::clearing) return {.cause = WaitCause::clearing, .until = job.start};
  if (job.phase == Phase::booked) return {.cause = WaitCause::booked, .until = job.booked_by};
  const WaitCause cause = why_no_room(cluster, job);
  const bool for_room =
      cause == WaitCause::outranked || cause == WaitCause::protected_runs || cause == WaitCause::pausing;
  if (for_room || (job.shape.nodes == 1 && cause != WaitCause::max_gpus)) {
    if (const auto reason = held_back_from_room(cluster, job)) return *reason;
  }
  return {.cause = cause, .job = cause == WaitCause::saving_up ? cluster.saving_for[job.account] : std::nullopt};
}

WaitExplanation explain_wait(const Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  WaitExplanation explanation{
      .reason = wait_reason(cluster, index),
      .cluster = cluster.name,
      .budget = budget_status(cluster, job.request.budget),
      .funded = job.funded,
      .covered = job.phase != Phase::waiting || !lacks_cover(cluster, job),
      .debug_lane = job.in_lane,
      .over_debug_allowance = job.phase == Phase::waiting && job.in_lane && !rides_lane(cluster, job)};
  if (job.funded && !explanation.covered) {
    const BudgetStatus own = cluster.ledger.status(job.account);
    explanation.short_by =
        std::max(job.min_charge() - cluster.ledger.unspent(job.account), own.used + own.promised - own.allotment);
  }
  for (const JobId ahead : queue_order(cluster)) {
    if (ahead == job.request.id) break;
    if (explanation.jobs_ahead++ < kJobsAheadNamed) explanation.first_ahead.push_back(ahead);
  }
  if (job.funded && job.phase == Phase::waiting) {
    if (const Time earliest = earliest_start(cluster, index); earliest != kNever)
      explanation.room_unprotected = earliest;
  }
  return explanation;
}

Exposure exposure(const Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  Exposure exposure{.free = !job.funded, .saving_up = job.funded && cluster.is_saving(job.account)};
  for (const NodeIndex place : job.nodes) {
    const Node& node = cluster.nodes[place];
    exposure.draining = exposure.draining || node.service != Service::up || node.drain_by != kNever;
    if (node.booked_for) exposure.booking = booking_of(cluster, cluster.jobs[*node.booked_for], BookingCause::booked);
  }
  if (!job.funded) return exposure;
  for (const AccountIndex waiting : cluster.funded.owners()) {
    const bool outranks = std::ranges::any_of(cluster.funded[waiting], [&](const Line& line) {
      return job_outranks(cluster, cluster.jobs[head_of(cluster, line)], job).has_value();
    });
    if (outranks) exposure.outranked_by.push_back(cluster.ledger[waiting].budget);
  }
  return exposure;
}

std::vector<JobId> queue_order(const Cluster& cluster) {
  enum class Stage : std::uint8_t { clearing, booked, lane, funded, free };
  using Place = std::tuple<Stage, std::int64_t, bool, Charge, SpenderIndex, Ticket>;
  const std::array turns{turn_places(cluster, false), turn_places(cluster, true)};
  std::vector<Place> places;
  for (const LiveJob& job : cluster.jobs) {
    if (!job.waits()) continue;
    const auto at = [&](Stage stage, Time time) {
      return Place{stage, time.time_since_epoch().count(), false, 0, 0, Ticket::of(job, 0)};
    };
    if (job.phase == Phase::clearing) {
      places.push_back(at(Stage::clearing, job.start));
    } else if (job.phase == Phase::booked) {
      places.push_back(at(Stage::booked, job.booked_by.value_or(kNever)));
    } else if (rides_lane(cluster, job)) {
      places.push_back(at(Stage::lane, job.request.submitted));
    } else {
      places.emplace_back(job.funded ? Stage::funded : Stage::free, turns[job.funded ? 1 : 0][job.account],
                          !job.request.first, weight_of_owner(cluster, job), job.spender, Ticket::of(job, 0));
    }
  }
  std::ranges::sort(places, std::less{});
  std::vector<JobId> order;
  order.reserve(places.size());
  for (const Place& place : places) order.push_back(std::get<Ticket>(place).id);
  return order;
}

BudgetStatus budget_status(const Cluster& cluster, BudgetId budget) {
  BudgetStatus status = cluster.ledger.status(cluster.ledger.subtree_of(budget));
  status.cluster = cluster.name;
  status.saving_for = cluster.saving_for[cluster.ledger.account_of(budget)];
  return status;
}

NodeStatus node_status(const Cluster& cluster, const Node& node) {
  NodeStatus status{.spec = node.spec, .service = node.service, .held_by_others = node.held_by_others};
  if (node.drain_by != kNever) status.drain_by = node.drain_by;
  if (node.booked_for) status.booked_for.push_back(cluster.jobs[*node.booked_for].request.id);
  Resources idle = node.capacity - node.held_by_others;
  for (const Occupant& occupant : node.occupants) {
    const LiveJob& job = cluster.jobs[occupant.job];
    (job.runs() ? status.jobs : status.booked_for).push_back(job.request.id);
    if (job.runs()) idle -= job.shape.each;
  }
  status.idle = idle.toward(node.spec.resources);
  return status;
}

GpuCounts gpu_account(const Cluster& cluster) {
  const CapacityStep capacity = cluster.capacity_changed ? count_capacity(cluster) : cluster.capacity;
  return {.capacity = capacity.gpus,
          .funded = cluster.funded_gpus,
          .free = cluster.free_gpus,
          .held_by_others = capacity.held_by_others,
          .idle = capacity.gpus - cluster.funded_gpus - cluster.free_gpus - capacity.held_by_others -
                  capacity.out_of_service,
          .out_of_service = capacity.out_of_service,
          .queued = cluster.queued_gpus};
}

}  // namespace bursar::core
