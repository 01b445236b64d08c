#include "core/policy/spans.hpp"

#include <algorithm>

namespace bursar::core {
namespace {

// The lane is in use until no debug job has started for this many times the longest that one may be: an hour.
constexpr int kDebugRunsOfQuiet = 4;

// A booking begins to clear its nodes up to the longest grace ahead, so it counts from then.
Resources room_at(const Cluster& cluster, const Node& node, JobIndex job, Time time) {
  Resources room = node.idle;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.gone_by(cluster.now()) <= time) room += occupant.held;
  }
  for (const Span& span : node.spans) {
    if (span.job != job && span.begin - cluster.settings().max_grace <= time && time < span.end) room -= span.amount;
  }
  return room;
}

}  // namespace

Time free_until(const Cluster& cluster, const Node& node, JobIndex job, Time start) {
  for (const Span& span : node.spans) {
    if (span.job == job || span.end <= start) continue;
    // Of two that begin within a grace of each other, either may take its room first.
    const bool close = std::chrono::abs(span.begin - start) < cluster.settings().max_grace;
    const Time time = close ? std::min(span.begin, start) : std::max(span.begin, start);
    if (!span.job || !room_at(cluster, node, job, time).covers(cluster.job(job).shape.each)) {
      return std::max(span.begin, start);
    }
  }
  return kNever;
}

bool delays_no_span(const Cluster& cluster, const Node& node, JobIndex job, bool at_once) {
  if (node.spans.empty()) return true;
  const Shape& shape = cluster.job(job).shape;
  const Time now = cluster.now();
  const Time gone_by = at_once ? now + shape.stay() : cluster.span_end(shape, now + cluster.settings().max_grace);
  const Time needed_back = free_until(cluster, node, job, now);
  return gone_by <= needed_back && now < needed_back;
}

Time lane_in_use_until(const Cluster& cluster) {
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
