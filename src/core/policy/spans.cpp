#include "core/policy/spans.hpp"

namespace bursar::core {
namespace {

// Free jobs give way to a reservation's.
bool is_in_the_way(const Span& span, const Want& want) {
  if (span.reservation) return want.job != nullptr ? want.job->funded : span.reservation != want.reservation;
  return want.job == nullptr || span.job != want.job->index;
}

// When enough of the runs on a node can have gone, spans aside.
Time clear_from(const Node& node, const Need& need, const std::function<Time(const Occupant&)>& gone_by) {
  if (node.idle.covers(need)) return Time::min();
  boost::container::small_vector<std::pair<Time, const Room*>, 16> departures;
  for (const Occupant& run : node.occupants) departures.emplace_back(gone_by(run), &run.held);
  std::ranges::sort(departures);
  Room room = node.idle;
  for (const auto& [gone, held] : departures) {
    room += *held;
    if (room.covers(need)) return gone;
  }
  return kNever;
}

// When a span next ends or a run can next have gone.
Time next_release(const Node& node, Time after, const std::function<Time(const Occupant&)>& gone_by) {
  Time next = kNever;
  const auto include = [&](Time time) { next = time > after ? std::min(next, time) : next; };
  std::ranges::for_each(node.spans, include, &Span::end);
  std::ranges::for_each(node.occupants, include, std::cref(gone_by));
  return next;
}

}  // namespace

// A span's nodes begin to be cleared up to the longest grace ahead, so it counts from then.
Room room_at(const Cluster& cluster, const Node& node, const Want& want, Time time) {
  Room room = node.idle;
  const bool counts_spans = node.is_reserved && (want.job == nullptr || want.job->funded);  // In place of their runs.
  for (const Occupant& run : node.occupants) {
    const bool within_span = counts_spans && Cluster::is_open_for(node, cluster.job(run.job).shape.reservation);
    if (within_span || run.gone_by(cluster.now()) <= time) room += run.held;
  }
  for (const Span& span : node.spans) {
    if (span.begin - cluster.settings().max_grace > time) break;
    if (is_in_the_way(span, want) && time < span.end) room.counted -= node.amount_of(span);
  }
  return room;
}

Time free_until(const Cluster& cluster, const Node& node, const Want& want, Time start, Time latest) {
  const bool needs_its_gpus = want.job != nullptr && want.job->shape.tie.slots != 0 && start > cluster.now();
  for (const Span& span : node.spans) {
    if (span.begin > latest) break;
    // A job that starts beside an open reservation keeps to its side of the node.
    const bool has_side = span.open && want.job != nullptr && start <= cluster.now();
    if (!is_in_the_way(span, want) || span.end <= start || has_side) continue;
    // Of two that begin within a grace of each other, either may take its room first.
    const bool close = std::chrono::abs(span.begin - start) < cluster.settings().max_grace;
    const Time time = close ? std::min(span.begin, start) : std::max(span.begin, start);
    if (span.exclusive || needs_its_gpus || !room_at(cluster, node, want, time).covers({want.need.each}))
      return std::max(span.begin, start);
  }
  return kNever;
}

// One may begin once the runs have gone, and again after each span or run that leaves too little.
std::vector<Gap> find_gaps(const Cluster& cluster, Duration length, Time soonest, Time latest, int count,
                           const std::function<std::optional<Want>(const Node&)>& want_of,
                           const std::function<Time(const Occupant&)>& gone_by) {
  std::vector<Gap> gaps;
  std::priority_queue<Time> for_good;
  for (const Node& node : cluster.nodes().all()) {
    const std::optional<Want> want = want_of(node);
    Time from = want ? std::max({cluster.now(), soonest, clear_from(node, want->need, gone_by)}) : kNever;
    while (from <= latest && from < kNever) {
      const Time until = free_until(cluster, node, *want, from);
      if (from + length <= until) gaps.push_back({from, node.index, until - length});
      if (until == kNever) for_good.push(from);
      if (std::ssize(for_good) > count) latest = (for_good.pop(), for_good.top());
      from = until == kNever ? kNever : next_release(node, until, gone_by);
    }
  }
  std::ranges::sort(gaps);
  return gaps;
}

std::pair<Time, std::vector<NodeIndex>> first_common_gap(std::span<const Gap> gaps, int count) {
  std::priority_queue<Time, std::vector<Time>, std::greater<>> closing;  // Of the gaps that are open.
  for (const auto& [time, node, latest] : gaps) {
    closing.push(latest);
    while (closing.top() < time) closing.pop();
    if (std::cmp_less(closing.size(), count)) continue;
    std::vector<NodeIndex> open;
    for (const Gap& gap : gaps) {
      if (gap.earliest <= time && time <= gap.latest) open.push_back(gap.node);
    }
    return {time, open};
  }
  return {kNever, {}};
}

// The lane is in use until no debug job has started for four times the longest that one may be: an hour.
Time lane_in_use_until(const Cluster& cluster) {
  constexpr int kDebugRunsOfQuiet = 4;
  return cluster.lane_used_at() + (kDebugRunsOfQuiet * cluster.settings().debug_min_runtime);
}

int nodes_for_debug(const Cluster& cluster) {
  if (cluster.now() >= lane_in_use_until(cluster)) return 0;
  return static_cast<int>(cluster.nodes().in_service() * cluster.settings().debug_nodes);
}

// Runs that must be stopped make a debug job wait out their grace, but a node without them may idle: so half of each.
void keep_nodes_for_debug(Cluster& cluster) {
  const int wanted = nodes_for_debug(cluster);
  std::optional<Readiness> from;
  if (wanted > 1 && cluster.nodes().at_least(Readiness::short_work) <= wanted / 2) from = Readiness::short_work;
  if (wanted > 0 && cluster.nodes().at_least(Readiness::stoppable) <= wanted) from = Readiness::stoppable;
  cluster.keep_for_debug(from);
}

}  // namespace bursar::core
