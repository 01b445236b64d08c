#include "core/policy/node_range.hpp"

#include <numeric>

#include "core/policy/caps.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/start.hpp"

namespace bursar::core {
namespace {

// A job may grow to what its budget is owed. Beyond that it stops no funded run, and takes nothing while others wait.
std::optional<Placement> room_to_grow(const Cluster& cluster, const LiveJob& job, const Placement& least,
                                      std::optional<Time> by) {
  const bool owed = job.funded && !job.shape.reservation && tier_of(cluster, job.account, job.rate) == Tier::owed &&
                    !lack_of_cover(cluster, job) && !has_unpaid_harm(cluster, job.account);
  const bool alone = cluster.queue(job.funded ? QueueKind::funded : QueueKind::free).accounts().size() == 1;
  if (!(owed || alone || job.shape.reservation) || cap_in_the_way(cluster, job)) return std::nullopt;

  Ask more{cluster, job, owed ? ClaimKind::budget : ClaimKind::none, by};
  if (job.shape.needs_one_type()) more.gpu_type = cluster.node(least.nodes.front()).gpu_type;
  // The right by which it got its least holds for those nodes alone, and the debug lane's for that size alone.
  std::vector<NodeIndex> nodes;
  for (const Node& node : cluster.nodes().all()) {
    const bool has_already = !least.through_lane && std::ranges::binary_search(least.nodes, node.index);
    const bool has_time = has_already && (by || offer_of({cluster, job, ClaimKind::debug}, node));  // Despite a grace.
    if (has_time || offer_of(more, node)) nodes.push_back(node.index);
  }
  auto room = find_room_among({cluster, job, ClaimKind::promise, by}, nodes);
  const bool is_due = room && (by || patient_until(cluster, job, *room) <= cluster.now());
  return is_due && is_in_time(cluster, job, *room) ? room : std::nullopt;
}

}  // namespace

Placement grow(Cluster& cluster, const LiveJob& job, const Placement& least, std::optional<Time> by) {
  Placement best = least;
  for (int most = std::min(job.request.most_nodes(), cluster.nodes().in_service()); std::ssize(best.nodes) < most;) {
    const int size = std::midpoint(most, static_cast<int>(best.nodes.size()));
    cluster.resize(job.index, size);
    if (auto room = room_to_grow(cluster, job, least, by)) {
      best = std::move(*room);
    } else {
      most = size - 1;
    }
  }
  cluster.resize(job.index, static_cast<int>(best.nodes.size()));
  return best;
}

}  // namespace bursar::core
