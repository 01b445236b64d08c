#include "core/policy/explain.hpp"

#include "core/policy/bookings.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/pass.hpp"

namespace bursar::core {
namespace {

constexpr std::size_t kJobsAheadNamed = 3;

QueueKind queue_of(const Cluster& cluster, const LiveJob& job) {
  if (job.in_lane && may_use_lane(cluster, job)) return QueueKind::debug;
  return job.funded ? QueueKind::funded : QueueKind::free;
}

// Tries the job as a pass would, and then with each obstacle taken away, to see which is the one.
Rejection diagnose(const Cluster& cluster, const LiveJob& job, const Resources& each) {
  Shape shape = job.shape;
  shape.each = each;
  if (!shape.reservation && !cluster.nodes().has_in_service(shape)) return {.cause = WaitCause::no_nodes};
  const auto room = try_job(cluster, queue_of(cluster, job), job, each);
  if (room) return {};
  if (room.error().cause != WaitCause::outranked) return room.error();

  const auto would_fit = [&](ClaimKind kind, bool on_kept_nodes) {
    Ask ask{.cluster = cluster, .job = job, .kind = kind, .each = each};
    if (on_kept_nodes) ask.avoids_kept_nodes = false;
    const auto found = find_room(ask);
    return found || found.error().cause == WaitCause::costly_victims;
  };
  const bool in_debt = has_unpaid_harm(cluster, job.account);
  const bool keeps = job.exceeds_debug && cluster.keeps_nodes();
  if (keeps && would_fit(in_debt ? ClaimKind::none : ClaimKind::budget, true)) return {.cause = WaitCause::debug_nodes};
  if (in_debt && queue_of(cluster, job) != QueueKind::debug) return {.cause = WaitCause::unpaid_harm};
  if (job.min_charge() > cluster.ledger().whole_window_allotment(job.account))
    return {.cause = WaitCause::never_covered};
  if (job.shape.nodes > 1 && lack_of_cover(cluster, job)) return {.cause = WaitCause::not_covered};
  return {.cause = would_fit(ClaimKind::debug, false) ? WaitCause::outranked : WaitCause::protected_runs};
}

// Which part of the order puts one job before another.
JobAhead::Ground ground_for(const Cluster& cluster, const LiveJob& ahead, const LiveJob& behind) {
  using enum JobAhead::Ground;
  if (ahead.phase != Phase::waiting) return booking;
  const QueueKind queue = queue_of(cluster, ahead);
  if (queue != queue_of(cluster, behind)) return queue == QueueKind::debug ? debug_lane : funded;
  if (ahead.account != behind.account) {
    const Tier tier = tier_of(cluster, ahead.account);
    const auto by_tier = std::array{owed, under_allotment, floor, standing}.at(std::to_underlying(tier));
    if (!ahead.funded) return free_turn;
    return tier == tier_of(cluster, behind.account) ? standing : by_tier;
  }
  if (ahead.request.first != behind.request.first) return put_first;
  if (ahead.spender == behind.spender && ahead.request.priority != behind.request.priority) return priority;
  const auto weight = [&](const LiveJob& job) { return rank_of(cluster, queue, Ticket::of(job)).weight; };
  return weight(ahead) != weight(behind) ? lighter : age;
}

}  // namespace

WaitReason wait_reason(const Cluster& cluster, const LiveJob& job) {
  if (job.phase == Phase::clearing) return {.cause = WaitCause::clearing, .until = job.start};
  if (job.phase == Phase::booked) return {.cause = WaitCause::booked, .until = job.booked_by};
  // The jobs of a line wait for what its head waits for, so that is worked out once for each state of the cluster.
  const Line& line = cluster.queue(job.funded ? QueueKind::funded : QueueKind::free).line_of(job);
  if (std::exchange(line.diagnosed_in, cluster.version()) != cluster.version()) line.diagnoses.clear();
  const auto [known, is_new] = line.diagnoses.try_emplace(job.shape.each);
  WaitCause& cause = known->second;
  if (is_new) cause = diagnose(cluster, cluster.job(line.head()), job.shape.each).cause;
  if (cause == WaitCause::reservation) return {cause, cluster.find_reservation(job.shape.reservation)->terms.begin};
  const bool until_retry = cause == WaitCause::next_pass && line.rejection.cause == WaitCause::overdrawn;
  return {.cause = until_retry ? WaitCause::overdrawn : cause};
}

WaitExplanation explain_wait(const Cluster& cluster, const LiveJob& job) {
  const bool waiting = job.phase == Phase::waiting;
  const bool in_lane = waiting ? queue_of(cluster, job) == QueueKind::debug : job.in_lane;
  WaitExplanation facts{.reason = wait_reason(cluster, job),
                        .cluster = cluster.name(),
                        .budget = budget_status(cluster, job.request.budget),
                        .funded = job.funded,
                        .covered = job.funded || !waiting,
                        .debug_lane = in_lane,
                        .over_debug_allowance = job.in_lane && !in_lane};
  for (const JobIndex ahead : queue_order(cluster)) {
    if (ahead == job.index) break;
    if (facts.jobs_ahead++ >= kJobsAheadNamed) continue;
    const LiveJob& other = cluster.job(ahead);
    JobAhead& told = facts.first_ahead.emplace_back(other.request.id, ground_for(cluster, other, job));
    if (told.is_by_budget()) told.standings = standings_of(cluster, other.account, job.account);
  }
  if (!job.funded || !waiting || job.shape.reservation) return facts;
  if (const auto lack = lack_of_cover(cluster, job)) {
    facts.covered = false;
    facts.short_budget = cluster.ledger()[lack->first].budget;
    facts.short_by = lack->second;
  }
  const auto unless_never = [](Time time) { return time < kNever ? std::optional{time} : std::nullopt; };
  facts.room_unprotected = unless_never(earliest_room(cluster, job).first);
  facts.bookable_from = unless_never(bookable_from(cluster, job));
  const Rejection rejection = diagnose(cluster, job, job.shape.each);
  if (rejection.cause == WaitCause::costly_victims) facts.patient_until = rejection.retry_at;
  return facts;
}

Exposure exposure(const Cluster& cluster, const LiveJob& run) {
  Exposure exposure{.free = !run.funded};
  for (const NodeIndex place : run.nodes) {
    const Node& node = cluster.node(place);
    if (node.service != Service::up || (node.is_planned && !node.maintenance.empty())) exposure.draining = true;
    for (const Span& span : node.spans) {
      if (!span.job || (exposure.booking && exposure.booking->start_by <= span.begin)) continue;
      exposure.booking = cluster.booking_of(cluster.job(*span.job), BookingCause::booked);
    }
  }
  if (!run.funded) return exposure;
  const Queue& queue = cluster.queue(QueueKind::funded);
  const auto stops = [&](const Line& line) { return outranks(cluster, cluster.job(line.head()), run).has_value(); };
  for (const AccountIndex account : queue.accounts()) {
    if (has_unpaid_harm(cluster, account) || std::ranges::none_of(queue.lines(account), stops)) continue;
    exposure.outranked_by.push_back(cluster.ledger()[account].budget);
    exposure.standings.push_back(standings_of(cluster, account, run.account));
  }
  return exposure;
}

std::vector<JobIndex> queue_order(const Cluster& cluster) {
  // A stage is a queue, or before them all a promise. Within a queue, each budget's turn is worked out once.
  std::vector<std::array<std::int64_t, 3>> turns(cluster.ledger().size());
  for (const QueueKind kind : kQueueKinds) {
    const auto before = [&](auto left, auto right) { return goes_before(cluster, kind, left, right); };
    std::vector<AccountIndex> order{cluster.queue(kind).accounts().begin(), cluster.queue(kind).accounts().end()};
    std::ranges::sort(order, before);
    for (const AccountIndex account : order)
      turns[account].at(std::to_underlying(kind)) = std::ranges::lower_bound(order, account, before) - order.begin();
  }
  std::vector<std::tuple<int, std::int64_t, Rank>> places;
  for (const LiveJob& job : cluster.jobs()) {
    if (job.phase == Phase::waiting) {
      const QueueKind queue = queue_of(cluster, job);
      const int stage = std::to_underlying(queue);
      places.emplace_back(stage, turns[job.account].at(stage), rank_of(cluster, queue, Ticket::of(job)));
    } else if (job.waits()) {
      const Time promised = job.phase == Phase::clearing ? job.start : *job.booked_by;
      places.emplace_back(-1, promised.time_since_epoch().count(), Rank{.ticket = Ticket::of(job)});
    }
  }
  std::ranges::sort(places);
  std::vector<JobIndex> order(places.size());
  std::ranges::transform(places, order.begin(), [](const auto& place) { return std::get<Rank>(place).ticket.job; });
  return order;
}

BudgetStatus budget_status(const Cluster& cluster, BudgetId budget) {
  const AccountIndex subtree = cluster.ledger().subtree_of(budget);
  BudgetStatus status = cluster.ledger().status(subtree);
  status.owed_now = tier_of(cluster, subtree) == Tier::owed;
  status.cluster = cluster.name();
  return status;
}

}  // namespace bursar::core
