#include "core/policy/caps.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "core/policy/rights.hpp"

namespace bursar::core {
namespace {

// Rounded up, so that the baselines lose nothing to rounding.
int share_in_gpus(const Cluster& cluster, AccountIndex account) {
  return static_cast<int>(((cluster.capacity.gpus * cluster.ledger[account].fraction()) + kWhole - 1) / kWhole);
}

std::optional<int> cap_on(const Cluster& cluster, AccountIndex above, AccountIndex account) {
  const std::optional<int> max_gpus = cluster.ledger[above].max_gpus;
  if (cluster.settings.policy != Policy::quota || above != account) return max_gpus;
  const int quota = share_in_gpus(cluster, account);
  return std::min(quota, max_gpus.value_or(quota));
}

// Those that are leaving anyway come first, then the cheapest.
std::vector<JobIndex> free_runs_under(const Cluster& cluster, AccountIndex above, const Placement& room) {
  std::vector<JobIndex> runs;
  for (const Node& node : cluster.nodes.all()) {
    for (const Occupant& occupant : node.occupants) {
      const auto& path = cluster.ledger[occupant.account].path;
      const LiveJob& run = cluster.jobs[occupant.job];
      if (!run.funded && !run.stuck && std::ranges::find(path, above) != path.end()) runs.push_back(occupant.job);
    }
  }
  std::ranges::sort(runs, {}, [&](JobIndex run) {
    const bool stays =
        !cluster.jobs[run].pending_stop && std::ranges::find(room.victims, run, &Victim::job) == room.victims.end();
    return std::tuple{stays, cluster.jobs[run].stop_cost(), run};
  });
  runs.erase(std::ranges::unique(runs).begin(), runs.end());
  return runs;
}

}  // namespace

bool has_cap(const Cluster& cluster, AccountIndex account) {
  return std::ranges::any_of(cluster.ledger[account].path,
                             [&](AccountIndex above) { return cap_on(cluster, above, account).has_value(); });
}

bool within_caps(const Cluster& cluster, AccountIndex account, const Shape& shape) {
  const bool funded = shape.min_runtime > Duration::zero();
  if (funded && cluster.settings.policy == Policy::priority) {
    // A job larger than its team's cap may run alone, or it would never run.
    const int held = cluster.ledger[account].usage.commitment.funded_gpus;
    if (held > 0 && held + shape.gpus() > share_in_gpus(cluster, account)) return false;
  }
  return std::ranges::all_of(cluster.ledger[account].path, [&](AccountIndex above) {
    const std::optional<int> cap = cap_on(cluster, above, account);
    const Commitment& held = cluster.ledger[above].usage.commitment;
    return !cap || held.funded_gpus + (funded ? 0 : held.free_gpus) + shape.gpus() <= *cap;
  });
}

void take_room_within_caps(Cluster& cluster, JobIndex index, Placement room) {
  const LiveJob& job = cluster.jobs[index];
  for (const AccountIndex above : cluster.ledger[job.account].path) {
    const std::optional<int> cap = cap_on(cluster, above, job.account);
    if (!cap) continue;
    const Commitment& held = cluster.ledger[above].usage.commitment;
    int excess = held.funded_gpus - job.commitment.funded_gpus + held.free_gpus + job.shape.gpus() - *cap;
    if (excess <= 0) continue;
    for (const JobIndex run : free_runs_under(cluster, above, room)) {
      if (excess <= 0) break;
      const LiveJob& victim = cluster.jobs[run];
      if (victim.shape.gpus() == 0) continue;
      excess -= victim.shape.gpus();
      room.must_leave.push_back(run);
      if (!victim.pending_stop && std::ranges::find(room.victims, run, &Victim::job) == room.victims.end()) {
        room.victims.push_back({run, stop_reason(cluster, job, ClaimKind::turn, victim)});
      }
    }
  }
  take_room(cluster, index, std::move(room));
}

}  // namespace bursar::core
