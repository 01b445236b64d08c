#include "core/policy/bookings.hpp"

#include "core/policy/caps.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/spans.hpp"
#include "core/policy/start.hpp"

namespace bursar::core {
namespace {

using namespace std::chrono_literals;

// When a booking can count on a run to have gone: after its protection, and its next save if that is soon enough.
Time gone_for_booking(const Cluster& cluster, const LiveJob& job, const Occupant& run) {
  const Time gone_by = run.gone_by(cluster.now());
  if (run.preemptibility <= Preemptibility::free || gone_by == kNever) return gone_by;
  if (run.account == job.account && !booking_may_stop(cluster, job, cluster.job(run.job))) return kNever;
  const auto save = run.has_saved ? expected_save(cluster.job(run.job), gone_by - run.grace) : std::nullopt;
  return save && *save + run.grace <= gone_by + kLongestWaitForSave ? *save + run.grace : gone_by;
}

// It leaves alone the first `spared` nodes that a debug job could have. Gaps say nothing of a job's roles, so if those
// find no room it looks again, each time twice as far ahead.
std::pair<Time, Placement> earliest_of_type(const Cluster& cluster, const LiveJob& job, TypeIndex type, Time latest,
                                            int spared) {
  const auto want_of = [&, spared](const Node& node) mutable -> std::optional<Want> {
    if (node.service != Service::up || !Nodes::suits(node, job.shape, type)) return std::nullopt;
    if (node.readiness != Readiness::taken && spared-- > 0) return std::nullopt;
    return Want{.need = Cluster::need_on(node, job, job.shape.each), .job = &job};
  };
  const auto gone_by = [&](const Occupant& run) { return gone_for_booking(cluster, job, run); };
  const Duration length = cluster.span_end(job.shape, Time{}) - Time{};
  const Time soonest = under_caps_by(cluster, job);
  for (Duration delay{}; soonest < kNever && delay <= cluster.settings().window; delay = (2 * delay) + 1min) {
    const std::vector<Gap> gaps =
        find_gaps(cluster, length, soonest + delay, latest, job.shape.nodes, want_of, gone_by);
    const auto [time, open] = first_common_gap(gaps, job.shape.nodes);
    if (time == kNever) break;
    if (auto room = find_room_among({cluster, job, ClaimKind::booking, time}, open)) return {time, std::move(*room)};
  }
  return {kNever, {}};
}

// Returns how many nodes it still lacks: none, if it has started.
int start_early(Cluster& cluster, const LiveJob& job) {
  auto room = find_room({cluster, job, ClaimKind::booking});
  if (!room) return room.error().missing;
  if (under_caps_by(cluster, job) > cluster.after_grace() || !is_in_time(cluster, job, *room)) return 1;
  start(cluster, job, std::move(*room));
  return 0;
}

// The last moment at which every run on the booked nodes can still have its grace.
Time clearing_time(const Cluster& cluster, const LiveJob& job) {
  const Time earliest = *job.booked_by - cluster.settings().max_grace;
  if (earliest > cluster.now() || has_cap(cluster, job)) return earliest;
  Duration longest{};
  for (const NodeIndex node : job.nodes) longest = std::max(longest, cluster.node(node).longest_grace());
  return *job.booked_by - longest;
}

// A real engine starts and stops runs a little late, so the nodes may be clear only a little after the promised time.
std::optional<Placement> room_as_promised(const Cluster& cluster, const LiveJob& job) {
  std::set<Time> times{*job.booked_by};
  for (const NodeIndex node : job.nodes) {
    for (const Occupant& run : cluster.node(node).occupants)
      times.insert(std::max(*job.booked_by, run.gone_by(cluster.now())));
  }
  for (const Time by : times) {
    if (by > std::max(*job.booked_by, cluster.now()) + cluster.settings().max_grace) break;
    if (auto room = find_room_among({cluster, job, ClaimKind::promise, by}, job.main(), job.role_nodes)) return room;
  }
  return std::nullopt;
}

void clear_if_due(Cluster& cluster, const LiveJob& job) {
  if (job.phase != Phase::booked || clearing_time(cluster, job) > cluster.now()) return;
  const auto is_due_first = [&](const Span& span) {
    return span.job && span.begin <= cluster.now() && span.begin < *job.booked_by;
  };
  for (const NodeIndex node : job.nodes) {
    if (std::ranges::any_of(cluster.node(node).spans, is_due_first)) return;
  }
  auto room = room_as_promised(cluster, job);
  if (!room) cluster.break_promise(job.index);
  if (room && cluster.clear_by(*room) < kNever) start(cluster, job, std::move(*room), job.booked_by);
}

// A run that the booking cannot do without is stopped at its last save before then, rather than lose the work after it.
void stop_runs_that_just_saved(Cluster& cluster, const LiveJob& job, const Node& node) {
  if (node.spans.empty() || node.spans.front().job != job.index) return;
  for (const Occupant& occupant : node.occupants) {
    const LiveJob& run = cluster.job(occupant.job);
    if (occupant.preemptibility != Preemptibility::unprotected || !has_just_saved(cluster, run)) continue;
    if ((node.capacity - run.asks_of(node.index)).covers(job.asks_of(node.index))) continue;
    const auto next_save = expected_save(run, *run.saves.last_save + Duration{1});
    if (!next_save || *next_save + run.shape.grace <= *job.booked_by) continue;
    cluster.add_harm(job.account, harm_of_stop(cluster, job, job.nodes, run));
    cluster.signal_stop(run.index, stop_reason(cluster, job, run, false));
  }
}

void serve_booking(Cluster& cluster, const LiveJob& job, std::span<const NodeIndex> fresh, Effort& effort) {
  const RoomIndex& unprotected = cluster.nodes().index(Depth::unprotected);
  Rejection& last_try = cluster.rejection_of(job.index);
  for (const NodeIndex node : fresh) last_try.missing -= unprotected.gpus_on(node) >= job.shape.each.gpus ? 1 : 0;
  if (last_try.missing <= 0 && effort.spend_on_plan(cluster)) last_try.missing = start_early(cluster, job);
  if (job.phase == Phase::booked && last_try.retry_at <= cluster.now() && effort.spend_on_plan(cluster)) {
    cluster.count_idling(job.index);
    // A smaller gain is not worth the nodes that it would begin to idle.
    auto [sooner, room] = earliest_room(cluster, job, *job.booked_by - cluster.settings().max_grace - Duration{1});
    if (sooner != kNever) cluster.book(job.index, std::move(room), sooner, BookingCause::earlier);
    last_try = {.missing = 1, .retry_at = next_review(cluster)};
  }
  clear_if_due(cluster, job);
  if (job.phase != Phase::booked) return;
  for (const NodeIndex node : fresh) stop_runs_that_just_saved(cluster, job, cluster.node(node));
}

bool is_overdue(const Cluster& cluster, const LiveJob& job) {
  return cluster.now() - job.waiting_since >= cluster.settings().window;
}

// A job that takes its budget further over takes more from others, so while any of them waits it waits longer: at a
// standing of 1.2 with the job, twice as long. A window is the most.
Duration wait_without_cover(const Cluster& cluster, const LiveJob& job) {
  const Duration least = cluster.settings().book_uncovered_after;
  const Duration most = std::max(cluster.settings().window, least);
  if (cluster.queue(QueueKind::funded).accounts().size() == 1) return least;
  const Gauge& gauge = cluster.ledger().gauge(job.account);
  const double over = std::max(1.0, 1.0 * (gauge.spent + job.min_charge()) / (gauge.window_allotment + 1));
  const auto wait = least * (over * over * over * over);
  return wait < most ? std::chrono::duration_cast<Duration>(wait) : most;
}

}  // namespace

Time bookable_from(const Cluster& cluster, const LiveJob& job) {
  if (cluster.is_baseline() || job.booked_elsewhere || job.shape.reservation || job.shape.idle_only) return kNever;
  // Each booking idles GPUs while it gathers them, so a budget gets another only for a larger job.
  if (cluster.has_booking_of(job.account, job.shape.gpus()) || has_unpaid_harm(cluster, job.account)) return kNever;
  if (lack_of_cover(cluster, job)) return job.waiting_since + wait_without_cover(cluster, job);
  if (job.request.past_runs > 0) return job.waiting_since + cluster.settings().rebook_after;
  return job.waiting_since + (job.shape.nodes > 1 ? Duration{} : cluster.settings().book_after);
}

// Booked jobs have the better claim too, but a stream of them does not hold it back for more than a window. A budget
// whose jobs all wait for something other than room has no claim on it.
bool is_next_to_book(const Cluster& cluster, const LiveJob& job) {
  if (!lack_of_cover(cluster, job)) return true;
  const Queue& queue = cluster.queue(QueueKind::funded);
  const auto goes_first = [&](AccountIndex other) {
    return goes_before(cluster, QueueKind::funded, other, job.account) && !has_unpaid_harm(cluster, other) &&
           std::ranges::any_of(queue.lines(other), &Line::waits_for_room);
  };
  return (is_overdue(cluster, job) || cluster.booked().empty()) && std::ranges::none_of(queue.accounts(), goes_first);
}

// It leaves the nodes for debug jobs alone, unless it cannot do without them.
std::pair<Time, Placement> earliest_room(const Cluster& cluster, const LiveJob& job, Time latest) {
  std::pair<Time, Placement> best{kNever, {}};
  if (!cluster.nodes().could_hold_roles(job.shape, true)) return best;
  for (const int spared : {job.exceeds_debug ? nodes_for_debug(cluster) : 0, 0}) {
    for (const TypeIndex type : types_to_try(cluster, job.shape)) {
      auto found = earliest_of_type(cluster, job, type, std::min(latest, best.first), spared);
      if (found.first < best.first) best = std::move(found);
    }
    if (spared == 0 || latest != kNever || best.first != kNever) break;
  }
  return best;
}

bool try_booking(Cluster& cluster, const LiveJob& job, BookingCause cause) {
  const int missing = start_early(cluster, job);
  if (missing == 0) return true;
  auto [start_by, room] = earliest_room(cluster, job);
  const bool may_exceed = cause == BookingCause::node_failed || is_overdue(cluster, job);
  if (start_by == kNever || (!may_exceed && !can_afford_booking(cluster, job, start_by))) return false;
  cluster.book(job.index, std::move(room), start_by, cause);
  cluster.rejection_of(job.index) = {.missing = missing, .retry_at = next_review(cluster)};
  clear_if_due(cluster, job);
  return true;
}

// A job that was clearing its room takes it again, with no more harm. If it cannot, it is served as any booking is.
void restore_booking(Cluster& cluster, const LiveJob& job, const Booking& booking) {
  const bool in_lane = job.in_lane;
  cluster.restore_booking(job.index, booking);
  if (job.phase != Phase::booked || booking.cause != BookingCause::clearing) return;
  if (auto room = room_as_promised(cluster, job); room && cluster.clear_by(*room) < kNever) {
    room->through_lane = in_lane;
    take_room(cluster, job, std::move(*room));
  }
}

void serve_bookings(Cluster& cluster, std::span<const NodeIndex> fresh, Effort& effort) {
  for (const JobIndex index : cluster.take_broken_promises()) {
    const LiveJob& job = cluster.job(index);
    if (job.phase != Phase::waiting) continue;
    const bool renewed = job.funded && !job.shape.reservation && try_booking(cluster, job, BookingCause::node_failed);
    if (!renewed || job.phase > Phase::booked) cluster.report_lost_booking(index);
  }
  for (const JobIndex index : std::vector{cluster.booked()}) serve_booking(cluster, cluster.job(index), fresh, effort);
}

Time next_booking_event(const Cluster& cluster) {
  Time next = cluster.has_broken_promises() ? cluster.now() : kNever;
  for (const JobIndex index : cluster.booked()) {
    const LiveJob& job = cluster.job(index);
    next = std::min({next, job.rejection.missing > 0 ? job.rejection.retry_at : Time{}, clearing_time(cluster, job)});
  }
  return next;
}

}  // namespace bursar::core
