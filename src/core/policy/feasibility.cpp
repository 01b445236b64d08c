#include "core/policy/feasibility.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/policy/holdbacks.hpp"
#include "core/policy/node_offer.hpp"

namespace bursar::core {
namespace {

// An upper bound, which rules out most jobs on booked nodes without a closer look.
Duration longest_stay_on(const Cluster& cluster, const Node& node) {
  Time until = node.drain_by;
  if (node.booked_for && cluster.gpuless_jobs == 0) {
    const LiveJob& booked = cluster.jobs[*node.booked_for];
    if (booked.shape.each.gpus >= node.capacity.gpus) until = std::min(until, booked.booked_by.value_or(kNever));
  }
  return until == kNever ? Duration::max() : until - cluster.now;
}

}  // namespace

FreshRoom::FreshRoom(const Cluster& cluster, Depth depth, std::span<const NodeIndex> fresh) : cluster_(cluster) {
  for (LongestStays& stays : stays_) stays.fill(Duration::min());
  for (const NodeIndex index : fresh) {
    const int gpus = cluster.nodes.index(depth).gpus_on(index);
    if (gpus <= 0 && cluster.gpuless_jobs == 0) continue;
    const Node& node = cluster.nodes[index];
    const Duration stay = longest_stay_on(cluster, node);
    for (std::size_t bin = 0; bin <= RoomCounts::bin_of(gpus); ++bin) {
      for (std::size_t ready = 0; ready <= std::to_underlying(node.readiness); ++ready) {
        stays_[ready][bin] = std::max(stays_[ready][bin], stay);
      }
    }
  }
}

bool FreshRoom::might_serve(const Lines& lines) const {
  return any() && std::ranges::any_of(lines, [&](const Line& line) {
           const auto fits = [&](Readiness readiness) {
             return line.shape.stay() <=
                    stays_[std::to_underlying(readiness)][RoomCounts::bin_of(line.shape.each.gpus)];
           };
           return fits(Readiness::short_work) && fits(LaneNodes{cluster_, line.shape}.readiest_open());
         });
}

FeasibilityFilter::FeasibilityFilter(const Cluster& cluster, ClaimKind kind, bool funded, std::uint32_t owner,
                                     std::span<const NodeIndex> fresh)
    : cluster_(cluster),
      depth_(deepest_reach(cluster.settings, funded)),
      by_standing_(depth_ == Depth::unprotected && kind == ClaimKind::turn),
      owner_(owner),
      all_fresh_(std::cmp_greater(fresh.size(), kMany)) {
  if (all_fresh_) return;
  for (const NodeIndex node : fresh) add_if_any(node, fresh_);
}

bool FeasibilityFilter::worth_a_search(const Line& line, bool review) {
  const Shape& shape = line.shape;
  if (!cluster_.nodes.index(depth_).counts().might_hold(shape)) return false;
  const bool anywhere = review || all_fresh_;
  if (!anywhere && !line.untried && !has_room_on(fresh_, line, 1)) return false;
  if (!by_standing_ || (shape.nodes == 1 && !anywhere)) return true;
  return cluster_.nodes.index(Depth::open).counts().at_least(shape.each.gpus) >= shape.nodes + kMany ||
         has_room_on(everywhere(), line, shape.nodes);
}

void FeasibilityFilter::add_if_any(NodeIndex node, Reaches& reaches) {
  int gpus = cluster_.nodes.index(depth_).gpus_on(node);
  if (by_standing_ && gpus > cluster_.nodes.index(Depth::open).gpus_on(node)) {
    gpus = cluster_.nodes.index(Depth::open).gpus_on(node);
    for (const Occupant& occupant : cluster_.nodes[node].occupants) {
      if (occupant.preemptibility == Preemptibility::unprotected && may_stop(occupant)) gpus += occupant.held.gpus;
    }
  }
  if (gpus > 0 || cluster_.gpuless_jobs > 0) {
    reaches.push_back({.node = node, .gpus = gpus, .longest_stay = longest_stay_on(cluster_, cluster_.nodes[node])});
  }
}

bool FeasibilityFilter::has_room_on(const Reaches& reaches, const Line& line, int nodes) const {
  const LiveJob& job = cluster_.jobs[line.people.front().tickets.begin()->job];
  LaneNodes lane_nodes{cluster_, line.shape};
  return std::ranges::any_of(reaches, [&](const Reach& reach) {
    if (reach.gpus < line.shape.each.gpus || reach.longest_stay < line.shape.stay()) return false;
    const Node& node = cluster_.nodes[reach.node];
    return Nodes::suits(node, line.shape) && keeps_promises(cluster_, node, job, true) &&
           !holdback(cluster_, job, node) && lane_nodes.take(node) && --nodes == 0;
  });
}

bool FeasibilityFilter::may_stop(const Occupant& occupant) {
  if (cluster_.settings.stop_idle_runs && cluster_.jobs[occupant.job].idle) return true;
  if (occupant.account == owner_) return may_stop_own(cluster_.jobs[occupant.job]);
  std::optional<bool> unremembered;
  std::optional<bool>& outranks = outranks_.empty() ? unremembered : outranks_[occupant.account];
  if (!outranks) outranks = budget_outranks(cluster_, owner_, occupant.account, 0).has_value();
  return *outranks;
}

bool FeasibilityFilter::may_stop_own(const LiveJob& victim) {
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

const FeasibilityFilter::Reaches& FeasibilityFilter::everywhere() {
  if (everywhere_) return *everywhere_;
  Reaches& reaches = everywhere_.emplace();
  outranks_.resize(cluster_.ledger.size());
  cluster_.nodes.index(depth_).scan(cluster_.gpuless_jobs > 0 ? 0 : 1, [&](NodeIndex node) {
    add_if_any(node, reaches);
    return true;
  });
  return reaches;
}

}  // namespace bursar::core
