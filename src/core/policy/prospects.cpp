#include "core/policy/prospects.hpp"

#include <algorithm>
#include <limits>

#include "core/policy/holdbacks.hpp"
#include "core/policy/node_offer.hpp"

namespace bursar::core {

Prospects::Prospects(const Cluster& cluster, Footing footing, bool funded, std::uint32_t owner,
                     std::span<const NodeIndex> fresh)
    : cluster_(cluster),
      depth_(deepest_reach(cluster.settings, funded)),
      by_standing_(depth_ == Depth::unprotected && footing == Footing::turn),
      owner_(owner) {
  for (const NodeIndex node : fresh) {
    const int gpus = gpus_within_reach(node);
    if (gpus > 0 || cluster.gpuless_jobs > 0) fresh_.emplace_back(node, gpus);
  }
}

bool Prospects::worth_a_search(const Line& line, bool review) {
  const Shape& shape = line.shape;
  if (!cluster_.nodes.index(depth_).counts().might_hold(shape)) return false;
  if (!review && !line.untried) {
    const LiveJob& job = cluster_.jobs[line.people.front().tickets.begin()->job];
    const auto has_room = [&](const std::pair<NodeIndex, int>& fresh) {
      const Node& node = cluster_.nodes[fresh.first];
      return fresh.second >= shape.each.gpus && Nodes::suits(node, shape) &&
             keeps_promises(cluster_, node, job, true) && !holdback(cluster_, job, node);
    };
    if (std::ranges::none_of(fresh_, has_room)) return false;
  }
  if (!by_standing_ || (shape.nodes == 1 && !review)) return true;
  return cluster_.nodes.index(Depth::open).counts().might_hold(shape) || everywhere().might_hold(shape);
}

int Prospects::gpus_within_reach(NodeIndex index) {
  const int most = cluster_.nodes.index(depth_).gpus_on(index);
  if (!by_standing_) return most;
  int gpus = cluster_.nodes.index(Depth::open).gpus_on(index);
  if (gpus == most) return most;
  for (const Occupant& occupant : cluster_.nodes[index].occupants) {
    if (occupant.grip != Grip::exposed) continue;
    const bool within_reach =
        (cluster_.settings.stop_idle_runs && cluster_.jobs[occupant.job].idle) ||
        (occupant.account == owner_ ? may_stop_own(cluster_.jobs[occupant.job])
                                    : budget_outranks(cluster_, owner_, occupant.account, 0).has_value());
    if (within_reach) gpus += occupant.held.gpus;
  }
  return gpus;
}

bool Prospects::may_stop_own(const LiveJob& victim) {
  if (cluster_.ranked_jobs[owner_] > 0) return true;
  if (!lightest_waiting_) {
    Charge lightest = std::numeric_limits<Charge>::max();
    for (const Line& line : cluster_.funded[owner_]) {
      for (const PersonalLine& own : line.people) {
        lightest = std::min(
            lightest, cluster_.ledger.spent_by(own.spender) + cluster_.jobs[own.tickets.begin()->job].min_charge());
      }
    }
    lightest_waiting_ = lightest;
  }
  return is_much_heavier(cluster_.ledger.spent_by(victim.spender), *lightest_waiting_);
}

const RoomCounts& Prospects::everywhere() {
  if (!everywhere_) {
    RoomCounts counts;
    cluster_.nodes.index(depth_).scan(cluster_.gpuless_jobs > 0 ? 0 : 1, [&](NodeIndex node) {
      counts.add(gpus_within_reach(node), 1);
      return true;
    });
    everywhere_ = counts;
  }
  return *everywhere_;
}

}  // namespace bursar::core
