#include "core/policy/caps.hpp"

#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"

namespace bursar::core {
namespace {

// A limit on what is held under one budget, by everyone or by one person.
struct Cap {
  AccountIndex level = 0;
  std::optional<PersonIndex> person;
  MilliGpus excess = 0;  // How far the job would take the funded jobs over it.
  MilliGpus free_size = 0;

  [[nodiscard]] bool counts(const Cluster& cluster, const LiveJob& job) const {
    return job.size > 0 && cluster.ledger().is_under(job.account, level) && person.value_or(job.person) == job.person;
  }
};

// A reservation has been granted whatever its budget holds elsewhere.
boost::container::small_vector<Cap, 4> caps_on(const Cluster& cluster, const LiveJob& job) {
  const Ledger& ledger = cluster.ledger();
  boost::container::small_vector<Cap, 4> caps;
  const auto add = [&](AccountIndex level, std::optional<int> most, std::optional<PersonIndex> person) {
    if (!most || job.size == 0) return;
    const Commitment held = person ? cluster.held_by(*person, level) : ledger[level].usage.commitment;
    const MilliGpus with_job = held.funded_size - job.tenure->commitment.funded_size + job.size;
    caps.push_back({level, person, with_job - (*most * kOneGpu), held.free_size});
  };
  for (const AccountIndex level : ledger[job.account].path) {
    if (!job.shape.reservation) add(level, ledger[level].max_gpus, {});
    add(level, ledger[level].max_gpus_per_person, job.person);
  }
  add(job.account, rules_of(cluster).quota(cluster, job.account), {});
  return caps;
}

// The runs that could give way under the cap, each with the earliest time at which it can be gone, in order.
std::vector<std::pair<Time, JobIndex>> runs_under(const Cluster& cluster, const Cap& cap) {
  std::vector<std::pair<Time, JobIndex>> runs;
  for (const JobIndex index : cluster.holders_under(cap.level)) {
    const LiveJob& run = cluster.job(index);
    if (!run.stuck && !run.shape.reservation && cap.counts(cluster, run))
      runs.emplace_back(cluster.gone_by(run), index);
  }
  std::ranges::sort(runs);
  return runs;
}

// What reservations' jobs hold under a max_gpus, which they may have taken whatever others held.
MilliGpus reserved_under(const Cluster& cluster, const Cap& cap) {
  MilliGpus size = 0;
  for (const JobIndex run : cluster.holders_under(cap.level))
    size += cluster.job(run).shape.reservation && !cap.person ? cluster.job(run).size : 0;
  return size;
}

// No two bookings count on the same funded runs.
Time under_cap_by(const Cluster& cluster, Cap cap, const LiveJob& job) {
  if (cap.excess <= 0) return cluster.now();
  const auto shares_cap = [&](JobIndex other) { return other != job.index && cap.counts(cluster, cluster.job(other)); };
  if (std::ranges::any_of(cluster.booked(), shares_cap)) return kNever;
  for (const auto& [gone_by, index] : runs_under(cluster, cap)) {
    const LiveJob& run = cluster.job(index);
    if (run.funded && (run.tenure->pending_stop || booking_may_stop(cluster, job, run))) cap.excess -= run.size;
    if (cap.excess <= 0) return gone_by;
  }
  return kNever;
}

}  // namespace

std::size_t runs_under_caps(const Cluster& cluster, const LiveJob& job) {
  std::size_t runs = 0;
  for (const Cap& cap : caps_on(cluster, job))
    runs += cap.excess + cap.free_size > 0 ? cluster.holders_under(cap.level).size() : 0;
  return runs;
}

bool has_cap(const Cluster& cluster, const LiveJob& job) { return !caps_on(cluster, job).empty(); }

std::optional<WaitCause> cap_in_the_way(const Cluster& cluster, const LiveJob& job) {
  if (job.funded && !rules_of(cluster).admits(cluster, job)) return WaitCause::max_gpus;
  for (const Cap& cap : caps_on(cluster, job)) {
    if (cap.excess + (job.funded ? 0 : cap.free_size) > 0)
      return cap.person ? WaitCause::max_gpus_per_person : WaitCause::max_gpus;
  }
  return std::nullopt;
}

Time under_caps_by(const Cluster& cluster, const LiveJob& job) {
  Time by = cluster.now();
  for (const Cap& cap : caps_on(cluster, job))
    by = std::max({by, cluster.has_free_runs() ? cluster.after_grace() : by, under_cap_by(cluster, cap, job)});
  return by;
}

// Of those that can leave in time: the ones that are leaving anyway, then free ones, then the cheapest.
void shed_runs(const Cluster& cluster, const LiveJob& job, Placement& room) {
  const Time due = std::clamp(job.booked_by.value_or(kNever), cluster.now(), cluster.after_grace());
  for (const Cap& cap : caps_on(cluster, job)) {
    if (cap.excess + cap.free_size <= 0) continue;
    std::vector<std::tuple<Time, bool, bool, bool, Charge, JobIndex>> runs;
    for (const auto& [gone_by, index] : runs_under(cluster, cap)) {
      if (gone_by > due + cluster.settings().max_grace) break;  // A real engine may be a little late.
      const LiveJob& run = cluster.job(index);
      const bool stays = !run.tenure->pending_stop && !room.victims.contains(index);
      runs.emplace_back(std::max(gone_by, due), stays, run.funded, !booking_may_stop(cluster, job, run),
                        stop_cost(cluster, run), index);
    }
    // As on one node: the first that are enough, less those that can be spared.
    std::ranges::sort(runs);
    MilliGpus excess = cap.excess + cap.free_size;
    const MilliGpus exempt = job.booked_by ? reserved_under(cluster, cap) : 0;  // It must not make a booking late.
    auto next = runs.begin();
    while (next != runs.end() && excess > (std::get<Time>(*next) > due ? exempt : 0))
      excess -= cluster.job(std::get<JobIndex>(*next++)).size;
    while (next != runs.begin()) {
      const LiveJob& run = cluster.job(std::get<JobIndex>(*--next));
      if (excess + run.size <= 0) {
        excess += run.size;
        continue;
      }
      room.must_leave.push_back(run.index);
      if (!run.tenure->pending_stop) room.victims.insert(run.index);
    }
  }
}

}  // namespace bursar::core
