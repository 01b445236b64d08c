#include "core/policy/bookings.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>
#include <utility>

#include "core/cluster/service.hpp"
#include "core/cluster/waiting.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/holdbacks.hpp"
#include "core/policy/order.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

// When enough nodes could be had at the earliest, and all those that could be had by then.
struct Opening {
  Time time = kNever;
  std::vector<NodeIndex> nodes;
};

Opening first_opening(const Cluster& cluster, JobIndex index) {
  std::vector<std::pair<Time, NodeIndex>> times;
  LaneNodes lane_nodes{cluster, cluster.jobs[index].shape};
  for (NodeIndex node = 0; node < cluster.nodes.all().size(); ++node) {
    const Time time = earliest_on(cluster, index, cluster.nodes[node]);
    if (time != kNever && lane_nodes.take(cluster.nodes[node])) times.emplace_back(time, node);
  }
  const int needed = cluster.jobs[index].shape.nodes;
  if (std::ssize(times) < needed) return {};
  std::ranges::nth_element(times, times.begin() + needed - 1);
  Opening opening{.time = times[needed - 1].first};
  for (const auto& [time, node] : times) {
    if (time <= opening.time) opening.nodes.push_back(node);
  }
  std::ranges::sort(opening.nodes);
  return opening;
}

// A budget at its max_gpus may first have to stop free runs on other nodes.
Time under_cap_by(const Cluster& cluster, const LiveJob& job) {
  const bool sheds = has_cap(cluster, job.account) && cluster.free_gpus > 0;
  return sheds ? cluster.now + cluster.settings.max_grace : cluster.now;
}

// Books the job's first opening, if that is no later than `latest`.
bool book_by(Cluster& cluster, JobIndex index, Time latest, BookingCause cause) {
  cluster.jobs[index].review_at = cluster.now + review_interval(cluster.settings);
  Opening opening = first_opening(cluster, index);
  opening.time = std::max(opening.time, under_cap_by(cluster, cluster.jobs[index]));
  if (opening.time > latest) return false;
  auto room = find_room_among(cluster, {.job = index, .kind = ClaimKind::booking, .by = opening.time}, opening.nodes);
  if (room) book(cluster, index, std::move(room->nodes), opening.time, cause);
  return room.has_value();
}

// When the last of the runs that are in the way would have left.
Time clear_by(const Cluster& cluster, const LiveJob& job, const Placement& room) {
  Time time = under_cap_by(cluster, job);
  for (const Victim& victim : room.victims) time = std::max(time, cluster.now + cluster.jobs[victim.job].shape.grace);
  for (const NodeIndex node : room.nodes) {
    for (const Occupant& occupant : cluster.nodes[node].occupants) {
      if (occupant.preemptibility == Preemptibility::leaving) time = std::max(time, occupant.gone_by(cluster.now));
    }
  }
  return time;
}

bool start_now(Cluster& cluster, JobIndex index) {
  auto room = find_room(cluster, {.job = index, .kind = ClaimKind::booking});
  if (!room || !is_in_time(cluster, cluster.jobs[index], *room)) return false;
  take_room_within_caps(cluster, index, std::move(*room));
  return true;
}

// The last moment at which every run on the booked nodes can still have its grace.
Time clearing_time(const Cluster& cluster, const LiveJob& job) {
  const Time start_by = job.booked_by.value_or(kNever);
  const Time earliest = start_by - cluster.settings.max_grace;
  if (earliest > cluster.now) return earliest;
  Duration longest = has_cap(cluster, job.account) ? cluster.settings.max_grace : Duration{};
  for (const NodeIndex node : job.nodes) {
    for (const Occupant& occupant : cluster.nodes[node].occupants) longest = std::max(longest, occupant.grace);
  }
  return start_by - longest;
}

// A real engine starts and stops runs a little late, so the nodes may be clear only a little after the promised time.
std::optional<Placement> room_as_promised(const Cluster& cluster, JobIndex index, std::span<const NodeIndex> nodes,
                                          Time promised) {
  std::set<Time> times{promised};
  for (const NodeIndex node : nodes) {
    for (const Occupant& occupant : cluster.nodes[node].occupants) {
      const Time gone_by = occupant.gone_by(cluster.now);
      if (gone_by > promised && gone_by <= std::max(promised, cluster.now) + cluster.settings.max_grace)
        times.insert(gone_by);
    }
  }
  for (const Time by : times) {
    if (auto room = find_room_among(cluster, {.job = index, .kind = ClaimKind::promise, .by = by}, nodes)) return room;
  }
  return std::nullopt;
}

void clear_booked_nodes(Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  auto room = room_as_promised(cluster, index, job.nodes, job.booked_by.value_or(cluster.now));
  if (!room) {
    break_promise(cluster, index);
    return;
  }
  const auto has_yet_to_launch = [&](const Victim& victim) { return !cluster.jobs[victim.job].runs(); };
  if (std::ranges::none_of(room->victims, has_yet_to_launch)) take_room_within_caps(cluster, index, std::move(*room));
}

bool may_be_booked(const Cluster& cluster, const LiveJob& job) {
  if (job.booked_elsewhere || (job.shape.nodes > 1 && is_pausing(cluster, job))) return false;
  if (needs_no_cover(cluster, job)) return true;
  const Charge booked = cluster.ledger[job.account].usage.commitment.booked;
  return is_covered(cluster, job) && booked + job.min_charge() <= cluster.ledger.unspent(job.account);
}

bool is_brief_gang(const Cluster& cluster, const Shape& shape) {
  return shape.nodes > 1 && shape.min_runtime <= brief_stay(cluster.settings);
}

// Each booking idles some GPUs while it gathers its nodes, so a budget has one brief gang and one other at a time. A
// far larger one is the exception, since a stream of small gangs would never leave it the place.
bool waits_behind(const Cluster& cluster, const LiveJob& gang, const LiveJob& booked) {
  if (booked.account != gang.account || booked.shape.nodes == 1) return false;
  if (is_brief_gang(cluster, gang.shape)) return is_brief_gang(cluster, booked.shape);
  return !is_brief_gang(cluster, booked.shape) && gang.shape.nodes < 4 * booked.shape.nodes;
}

// Gathering nodes idles some of them for hours. So a brief gang hands its nodes on to the next like it in its budget,
// before anyone else can book them, and a burst of such jobs gathers them once.
void book_successor(Cluster& cluster, const LiveJob& started) {
  if (!is_brief_gang(cluster, started.shape) || !cluster.funded.has(started.account)) return;
  const int nodes = started.shape.nodes;
  const auto misfit = [&](JobIndex job) {
    const Shape& shape = cluster.jobs[job].shape;
    return std::tuple{shape.nodes > nodes, shape.min_runtime, std::abs(shape.nodes - nodes)};
  };
  std::optional<JobIndex> best;
  for (const Line& line : cluster.funded[started.account]) {
    const bool alike = 2 * line.shape.nodes > nodes && 4 * line.shape.nodes <= 5 * nodes;
    if (!alike || !is_brief_gang(cluster, line.shape) || !within_caps(cluster, started.account, line.shape)) continue;
    const JobIndex head = head_of(cluster, line);
    if (!may_be_booked(cluster, cluster.jobs[head])) continue;
    if (!best || misfit(head) < misfit(*best)) best = head;
  }
  if (best) book_by(cluster, *best, kNever, BookingCause::booked);
}

void renew_broken_promises(Cluster& cluster) {
  for (const JobIndex index : std::exchange(cluster.broken_promises, {})) {
    const LiveJob& job = cluster.jobs[index];
    if (job.phase != Phase::waiting) continue;
    cluster.plan.bookings.push_back(booking_of(cluster, job, BookingCause::node_failed));
    const std::size_t notices = cluster.plan.bookings.size();
    if (job.funded && within_caps(cluster, job.account, job.shape))
      try_booking(cluster, index, BookingCause::node_failed);
    if (job.phase == Phase::booked) {  // The new booking says it all.
      cluster.plan.bookings.erase(cluster.plan.bookings.begin() + static_cast<std::ptrdiff_t>(notices) - 1);
    }
  }
}

bool may_have_gained_room(const Cluster& cluster, JobIndex index, std::span<const NodeIndex> fresh) {
  const RoomIndex& unprotected = cluster.nodes.index(Depth::unprotected);
  const Shape& shape = cluster.jobs[index].shape;
  return unprotected.counts().might_hold(shape) && std::ranges::any_of(fresh, [&](NodeIndex node) {
           return unprotected.gpus_on(node) >= shape.each.gpus &&
                  cluster.nodes[node].booked_for.value_or(index) == index;
         });
}

}  // namespace

bool is_covered(const Cluster& cluster, const LiveJob& job) {
  return job.funded && cluster.ledger.standing(job.account) < 1 &&
         job.min_charge() <= cluster.ledger.unspent(job.account);
}

bool could_be_covered(const Cluster& cluster, const LiveJob& job) {
  return job.min_charge() <= cluster.ledger.whole_window_allotment(job.account);
}

bool needs_no_cover(const Cluster& cluster, const LiveJob& job) {
  return is_debug_gang(cluster.settings, job) && job.min_charge() <= cluster.ledger.unused(job.account);
}

bool is_in_time(const Cluster& cluster, const LiveJob& job, const Placement& room) {
  const std::optional<Time> promised = job.booked_by ? job.booked_by : job.booked_elsewhere;
  return !promised || clear_by(cluster, job, room) <= *promised;
}

bool deserves_booking(const Cluster& cluster, const LiveJob& job) {
  if (cluster.settings.policy != Policy::bursar || !may_be_booked(cluster, job)) return false;
  if (job.shape.nodes == 1) {
    return cluster.ledger[job.account].usage.commitment.booked == 0 &&
           cluster.now - job.waiting_since >= cluster.settings.book_after && cluster.ledger.owed_now(job.account);
  }
  return std::ranges::none_of(cluster.booked,
                              [&](JobIndex booked) { return waits_behind(cluster, job, cluster.jobs[booked]); });
}

Time earliest_start(const Cluster& cluster, JobIndex index) { return first_opening(cluster, index).time; }

bool try_booking(Cluster& cluster, JobIndex index, BookingCause cause) {
  if (start_now(cluster, index)) return true;
  if (!book_by(cluster, index, kNever, cause)) return false;
  if (clearing_time(cluster, cluster.jobs[index]) <= cluster.now) clear_booked_nodes(cluster, index);
  return true;
}

void serve_bookings(Cluster& cluster, std::span<const NodeIndex> fresh) {
  if (!cluster.broken_promises.empty()) renew_broken_promises(cluster);
  std::size_t reviews_left = reviews_in_pass(cluster.nodes.all().size());
  for (std::size_t place = 0; place < cluster.booked.size();) {
    const JobIndex index = cluster.booked[place];
    const LiveJob& job = cluster.jobs[index];
    if (may_have_gained_room(cluster, index, fresh)) start_now(cluster, index);
    if (job.phase == Phase::booked && job.review_at <= cluster.now && reviews_left > 0) {
      --reviews_left;
      book_by(cluster, index, *job.booked_by - review_interval(cluster.settings), BookingCause::earlier);
    }
    if (job.phase == Phase::booked && clearing_time(cluster, job) <= cluster.now) clear_booked_nodes(cluster, index);
    if (job.phase == Phase::booked) ++place;
    if (job.phase >= Phase::clearing) book_successor(cluster, job);
  }
}

Time next_booking_event(const Cluster& cluster) {
  Time next = cluster.broken_promises.empty() ? kNever : next_try(cluster.now, cluster.now);
  for (const JobIndex index : cluster.booked) {
    const LiveJob& job = cluster.jobs[index];
    next = std::min({next, next_try(cluster.now, job.review_at), next_try(cluster.now, clearing_time(cluster, job))});
  }
  return next;
}

void restore_booking(Cluster& cluster, JobIndex index, const Booking& booking) {
  std::vector<NodeIndex> nodes;
  for (const std::string& name : booking.nodes) {
    const auto node = cluster.nodes.find(name);
    if (node && cluster.nodes[*node].service == Service::up) nodes.push_back(*node);
  }
  LiveJob& job = cluster.jobs[index];
  if (job.phase != Phase::waiting || booking.nodes.empty()) return;
  const bool whole = std::cmp_equal(nodes.size(), job.shape.nodes);
  if (!job.funded && whole) {
    dequeue(cluster, index);
    job.booked_by = booking.start_by;
    enqueue(cluster, index);
    job.booked_by.reset();
  }
  if (!job.funded) return;

  if (booking.cause == BookingCause::clearing) {
    auto room = whole ? room_as_promised(cluster, index, nodes, std::max(booking.start_by, cluster.now)) : std::nullopt;
    if (!room || std::ranges::any_of(room->victims, [&](const Victim& run) { return !cluster.jobs[run.job].runs(); }))
      return;
    room->through_lane = job.in_lane;
    take_room_within_caps(cluster, index, std::move(*room));
  } else if (whole &&
             std::ranges::none_of(nodes, [&](NodeIndex node) { return cluster.nodes[node].booked_for.has_value(); })) {
    book(cluster, index, std::move(nodes), booking.start_by, booking.cause);
    cluster.plan.bookings.pop_back();  // It was told before.
    job.review_at = cluster.now;
  } else {
    cluster.broken_promises.push_back(index);
  }
}

}  // namespace bursar::core
