#include "core/policy/bookings.hpp"

#include <algorithm>
#include <numeric>

#include "core/cluster/service.hpp"
#include "core/cluster/waiting.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/order.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

std::optional<Room> room_by(const Cluster& cluster, JobIndex index, Time start_by) {
  std::vector<NodeIndex> every_node(cluster.nodes.all().size());
  std::iota(every_node.begin(), every_node.end(), NodeIndex{0});
  return find_room_among(cluster, {.job = index, .footing = Footing::booking, .by = start_by}, every_node);
}

bool start_now(Cluster& cluster, JobIndex index) {
  auto room = find_room(cluster, {.job = index, .footing = Footing::booking});
  if (!room) return false;
  // Runs that are already leaving may take longer than the booking has.
  const std::optional<Time> promised = cluster.jobs[index].booked_by;
  if (promised && cluster.now + cluster.settings.max_grace > *promised) return false;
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

// A real engine starts and stops runs a little late, so the nodes may be clear a little after the promised time.
Time really_clear_by(const Cluster& cluster, const LiveJob& job) {
  const Time promised = job.booked_by.value_or(cluster.now);
  Time clear_by = promised;
  for (const NodeIndex node : job.nodes) {
    for (const Occupant& occupant : cluster.nodes[node].occupants) {
      const Time gone_by = occupant.gone_by(cluster.now);
      if (gone_by <= std::max(promised, cluster.now) + cluster.settings.max_grace)
        clear_by = std::max(clear_by, gone_by);
    }
  }
  return clear_by;
}

void clear_booked_nodes(Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  auto room = find_room_among(cluster, {.job = index, .footing = Footing::promise, .by = job.booked_by}, job.nodes);
  if (!room) {
    const Ask late{.job = index, .footing = Footing::promise, .by = really_clear_by(cluster, job)};
    room = find_room_among(cluster, late, job.nodes);
  }
  if (!room) {
    break_promise(cluster, index);
    return;
  }
  const auto has_yet_to_launch = [&](const Victim& victim) { return !cluster.jobs[victim.job].runs(); };
  if (std::ranges::none_of(room->victims, has_yet_to_launch)) take_room_within_caps(cluster, index, std::move(*room));
}

void move_earlier(Cluster& cluster, JobIndex index) {
  const Time earliest = earliest_start(cluster, index);
  if (earliest + review_interval(cluster.settings) > cluster.jobs[index].booked_by) return;
  if (auto room = room_by(cluster, index, earliest)) {
    book(cluster, index, std::move(room->nodes), earliest, BookingCause::earlier);
  }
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
  return job.funded && cluster.ledger.standing(job.account) < 1 && job.min_charge() <= cluster.ledger.room(job.account);
}

bool could_be_covered(const Cluster& cluster, const LiveJob& job) {
  return job.min_charge() <= cluster.ledger.whole_window_allotment(job.account);
}

bool deserves_booking(const Cluster& cluster, const LiveJob& job) {
  if (cluster.settings.policy != Policy::bursar || !job.may_book || !is_covered(cluster, job)) return false;
  const Charge already_booked = cluster.ledger[job.account].usage.commitment.booked;
  if (already_booked + job.min_charge() > cluster.ledger.room(job.account)) return false;
  if (job.shape.nodes > 1 || job.saved_for) return true;
  return cluster.now - job.waiting_since >= cluster.settings.book_after && cluster.ledger.owed_now(job.account) &&
         already_booked == 0;
}

Time earliest_start(const Cluster& cluster, JobIndex index) {
  std::vector<Time> times;
  for (const Node& node : cluster.nodes.all()) times.push_back(earliest_on(cluster, index, node));
  const auto needed = static_cast<std::size_t>(cluster.jobs[index].shape.nodes);
  if (times.size() < needed) return kNever;
  const auto last_needed = times.begin() + static_cast<std::ptrdiff_t>(needed) - 1;
  std::ranges::nth_element(times, last_needed);
  return *last_needed;
}

bool try_booking(Cluster& cluster, JobIndex index, BookingCause cause) {
  if (start_now(cluster, index)) return true;
  const Time earliest = earliest_start(cluster, index);
  if (earliest == kNever) return false;
  auto room = room_by(cluster, index, earliest);
  if (!room) return false;
  book(cluster, index, std::move(room->nodes), earliest, cause);
  cluster.bookings_review_at = std::min(cluster.bookings_review_at, cluster.now + review_interval(cluster.settings));
  if (clearing_time(cluster, cluster.jobs[index]) <= cluster.now) clear_booked_nodes(cluster, index);
  return true;
}

void serve_bookings(Cluster& cluster, std::span<const NodeIndex> fresh) {
  if (!cluster.broken_promises.empty()) renew_broken_promises(cluster);
  const bool review = cluster.bookings_review_at <= cluster.now;
  if (review)
    cluster.bookings_review_at = cluster.booked.empty() ? kNever : cluster.now + review_interval(cluster.settings);

  for (std::size_t place = 0; place < cluster.booked.size();) {
    const JobIndex index = cluster.booked[place];
    const LiveJob& job = cluster.jobs[index];
    if (may_have_gained_room(cluster, index, fresh)) start_now(cluster, index);
    if (job.phase == Phase::booked && review) move_earlier(cluster, index);
    if (job.phase == Phase::booked && clearing_time(cluster, job) <= cluster.now) clear_booked_nodes(cluster, index);
    if (job.phase == Phase::booked) ++place;
  }
}

Time next_booking_event(const Cluster& cluster) {
  Time next = cluster.broken_promises.empty() ? cluster.bookings_review_at : cluster.now;
  for (const JobIndex index : cluster.booked) next = std::min(next, clearing_time(cluster, cluster.jobs[index]));
  return next;
}

void review_saving(Cluster& cluster, AccountIndex account) {
  if (cluster.settings.policy != Policy::bursar) return;
  const LiveJob* head = nullptr;
  JobIndex head_index = 0;
  for (const Line& line : cluster.funded[account]) {
    const JobIndex index = head_of(cluster, line);
    if (!could_be_covered(cluster, cluster.jobs[index])) continue;  // It blocks nothing.
    if (head == nullptr || job_goes_first(cluster, cluster.jobs[index], *head)) {
      head = &cluster.jobs[index];
      head_index = index;
    }
  }
  const bool saves = head != nullptr && head->shape.nodes > 1 && !is_covered(cluster, *head) &&
                     cluster.now - head->waiting_since >= cluster.settings.book_after;
  if (saves && !cluster.is_saving(account)) cluster.funded.review_all_by(cluster.now);
  cluster.saving_for[account] = saves ? std::optional{head->request.id} : std::nullopt;
  if (saves) cluster.jobs[head_index].saved_for = true;
}

void restore_booking(Cluster& cluster, JobIndex index, const Booking& booking) {
  std::vector<NodeIndex> nodes;
  for (const std::string& name : booking.nodes) {
    const auto node = cluster.nodes.find(name);
    if (node && cluster.nodes[*node].service == Service::up) nodes.push_back(*node);
  }
  const LiveJob& job = cluster.jobs[index];
  if (job.phase != Phase::waiting || !job.funded || booking.nodes.empty()) return;
  const bool whole = std::cmp_equal(nodes.size(), job.shape.nodes);

  if (booking.cause == BookingCause::clearing) {
    const Ask ask{.job = index, .footing = Footing::promise, .by = std::max(booking.start_by, cluster.now)};
    auto room = whole ? find_room_among(cluster, ask, nodes) : std::nullopt;
    if (!room || std::ranges::any_of(room->victims, [&](const Victim& run) { return !cluster.jobs[run.job].runs(); }))
      return;
    room->through_lane = job.in_lane;
    take_room(cluster, index, std::move(*room));
  } else if (whole &&
             std::ranges::none_of(nodes, [&](NodeIndex node) { return cluster.nodes[node].booked_for.has_value(); })) {
    book(cluster, index, std::move(nodes), booking.start_by, booking.cause);
    cluster.plan.bookings.pop_back();  // It was told before.
    cluster.bookings_review_at = cluster.now;
  } else {
    cluster.broken_promises.push_back(index);
  }
}

}  // namespace bursar::core
