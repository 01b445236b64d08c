#include "core/policy/start.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "core/policy/harm.hpp"
#include "core/policy/rules.hpp"

namespace bursar::core {
namespace {

std::optional<int> cap_on(const Cluster& cluster, AccountIndex level, AccountIndex account) {
  const std::optional<int> max_gpus = cluster.ledger()[level].max_gpus;
  const std::optional<int> quota = level == account ? rules_of(cluster).quota(cluster, account) : std::nullopt;
  return quota ? std::min(*quota, max_gpus.value_or(*quota)) : max_gpus;
}

bool is_leaving(const Cluster& cluster, JobIndex run, const Placement& placement) {
  return cluster.job(run).pending_stop || std::ranges::count(placement.victims, run, &Victim::job) > 0;
}

// Those that are leaving anyway come first, then the cheapest.
std::vector<JobIndex> free_runs_under(const Cluster& cluster, AccountIndex level, const Placement& placement) {
  std::vector<JobIndex> runs;
  for (const Node& node : cluster.nodes().all()) {
    for (const Occupant& occupant : node.occupants) {
      const LiveJob& run = cluster.job(occupant.job);
      if (run.funded || run.stuck || run.shape.gpus() == 0) continue;
      if (std::ranges::count(cluster.ledger()[run.account].path, level) > 0) runs.push_back(occupant.job);
    }
  }
  std::ranges::sort(runs, {}, [&](JobIndex run) {
    return std::tuple{!is_leaving(cluster, run, placement), stop_cost(cluster, cluster.job(run)), run};
  });
  runs.erase(std::ranges::unique(runs).begin(), runs.end());
  return runs;
}

void shed_free_runs(const Cluster& cluster, JobIndex index, Placement& placement) {
  const LiveJob& job = cluster.job(index);
  for (const AccountIndex level : cluster.ledger()[job.account].path) {
    const std::optional<int> cap = cap_on(cluster, level, job.account);
    if (!cap) continue;
    const Commitment& held = cluster.ledger()[level].usage.commitment;
    int excess = held.funded_gpus - job.commitment.funded_gpus + held.free_gpus + job.shape.gpus() - *cap;
    if (excess <= 0) continue;
    for (const JobIndex run : free_runs_under(cluster, level, placement)) {
      if (excess <= 0) break;
      excess -= cluster.job(run).shape.gpus();
      placement.must_leave.push_back(run);
      if (is_leaving(cluster, run, placement)) continue;
      placement.victims.push_back({run, stop_reason(cluster, {.job = index}, cluster.job(run))});
    }
  }
}

}  // namespace

bool has_cap(const Cluster& cluster, AccountIndex account) {
  return std::ranges::any_of(cluster.ledger()[account].path,
                             [&](AccountIndex level) { return cap_on(cluster, level, account).has_value(); });
}

bool is_within_caps(const Cluster& cluster, const LiveJob& job) {
  if (job.funded && !rules_of(cluster).admits(cluster, job)) return false;
  return std::ranges::all_of(cluster.ledger()[job.account].path, [&](AccountIndex level) {
    const std::optional<int> cap = cap_on(cluster, level, job.account);
    const Commitment& held = cluster.ledger()[level].usage.commitment;
    return !cap || held.funded_gpus + (job.funded ? 0 : held.free_gpus) + job.shape.gpus() <= *cap;
  });
}

Time under_caps_by(const Cluster& cluster, const LiveJob& job) {
  const bool sheds = has_cap(cluster, job.account) && cluster.gpu_counts().free > 0;
  return cluster.now() + (sheds ? cluster.settings().max_grace : Duration{});
}

bool is_in_time(const Cluster& cluster, const LiveJob& job, const Placement& placement) {
  const std::optional<Time> promised = job.booked_by ? job.booked_by : job.booked_elsewhere;
  if (!promised) return true;
  Time clear_by = under_caps_by(cluster, job);
  for (const NodeIndex node : placement.nodes) {
    for (const Occupant& run : cluster.node(node).occupants) {
      if (is_leaving(cluster, run.job, placement)) clear_by = std::max(clear_by, run.gone_by(cluster.now()));
    }
  }
  return clear_by <= *promised;
}

bool have_all_launched(const Cluster& cluster, const Placement& placement) {
  return std::ranges::all_of(placement.victims, [&](const Victim& victim) { return cluster.job(victim.job).runs(); });
}

void start(Cluster& cluster, JobIndex index, Placement placement) {
  shed_free_runs(cluster, index, placement);
  cluster.add_harm(cluster.job(index).account, harm_of(cluster, cluster.job(index), placement));
  cluster.take_room(index, std::move(placement));
}

}  // namespace bursar::core
