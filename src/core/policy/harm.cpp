#include "core/policy/harm.hpp"

#include "core/policy/claims.hpp"

namespace bursar::core {
namespace {

using namespace std::chrono_literals;

// A run cannot shield itself, or put others in debt, by declaring a longer restart than this.
constexpr Duration kLongestRestartBelieved = 15min;

// A job may waste as much as its own GPUs lose by waiting, and this much of their time from the first. So one GPU does
// not at once stop hundreds, and a job that was just stopped does not set off a chain.
constexpr Duration kWorthAtOnce = 5min;
constexpr Duration kLongestPatience = 1h;
constexpr Duration kLongestDebugPatience = 30s;

// A server hears of a save a little late, and a job's saves are not quite regular.
constexpr Duration kJustSaved = 2min;

// A budget may cause harm up to half of what it is charged, and a twentieth of its allotment besides, so that one
// booking for a job that fails at once does not shut it out for a window.
constexpr Charge kChargePerHarm = 2;
constexpr Charge kAllotmentPerFreeHarm = 20;

Duration unsaved_work(const Cluster& cluster, const LiveJob& run) {
  if (!run.started) return {};
  if (!run.request.resume) return cluster.now() - run.start;
  // A job of which nothing is known is taken to save on the signal, as it is asked to.
  if (run.saves.on_signal.value_or(!run.saves.last_save)) return {};
  return cluster.now() - std::clamp(run.saves.last_save.value_or(run.start), run.start, cluster.now());
}

bool exceeds_bound(const Cluster& cluster, AccountIndex account, Charge more_harm) {
  return std::ranges::any_of(cluster.ledger()[account].path, [&](AccountIndex level) {
    const Gauge& gauge = cluster.ledger().gauge(level);
    const Charge allowed = (gauge.spent / kChargePerHarm) + (gauge.window_allotment / kAllotmentPerFreeHarm);
    return cluster.ledger().harm(level) + more_harm > allowed;
  });
}

}  // namespace

// What any stop wastes, however well the run saves. It is never more than the run has had.
Charge waste_of_stop(const Cluster& cluster, const LiveJob& run) {
  const Duration declared = run.shape.grace + std::min(run.request.restart, kLongestRestartBelieved);
  return run.gpu_time(std::clamp(cluster.now() - run.start, Duration{}, declared));
}

bool is_last_victim(const Cluster& cluster, const LiveJob& run) {
  return run.in_use && cluster.ledger().standing(run.account) < 1;
}

Charge stop_cost(const Cluster& cluster, const LiveJob& run) {
  constexpr Charge kMoreThanAnyRun = 100'000 * kGpuHour;
  return (is_last_victim(cluster, run) ? kMoreThanAnyRun : 0) + run.least_loss() +
         run.gpu_time(unsaved_work(cluster, run));
}

std::optional<Time> expected_save(const LiveJob& run, Time time) {
  if (run.between_saves <= Duration{} || run.saves.on_signal.value_or(false) || !run.request.resume)
    return std::nullopt;
  const Time last = run.saves.last_save.value_or(run.start + run.request.restart);
  const auto saves = (std::max(Duration{}, time - last) + run.between_saves - Duration{1}) / run.between_saves;
  return last + (saves * run.between_saves);
}

bool has_just_saved(const Cluster& cluster, const LiveJob& run) {
  return run.saves.last_save && cluster.now() - *run.saves.last_save <= kJustSaved;
}

Time patient_until(const Cluster& cluster, const LiveJob& job, const Placement& room) {
  if (cluster.is_baseline()) return Time::min();
  Charge wasted = 0;
  Time saved_by = Time::min();
  for (const JobIndex victim : room.victims) {
    const LiveJob& run = cluster.job(victim);
    if (!run.funded || (run.idle && cluster.settings().stop_idle_runs)) continue;
    wasted += waste_of_stop(cluster, run);
    if (has_just_saved(cluster, run) || !run.saves.last_save || run.between_saves > kLongestWaitForSave) continue;
    if (const auto save = expected_save(run, *run.saves.last_save + 1ms))
      saved_by = std::max(saved_by, *save + kJustSaved);
  }
  const Duration worth = std::min(Duration{wasted / job.gpu_time(1ms)} - kWorthAtOnce, kLongestPatience);
  const Time until = job.phase == Phase::booked ? saved_by : std::max(saved_by, job.waiting_since + worth);
  return room.through_lane ? std::min(until, job.waiting_since + kLongestDebugPatience) : until;
}

// Time that is taken from a better claim, and that the job's budget does not cover, is all harm.
Charge harm_of_stop(const Cluster& cluster, const LiveJob& job, std::span<const NodeIndex> nodes, const LiveJob& run) {
  if (!run.funded || cluster.is_baseline()) return 0;
  const Charge waste = waste_of_stop(cluster, run);
  if (run.account == job.account || outranks(cluster, job, run) || !lack_of_cover(cluster, job)) return waste;
  const auto shared = std::ranges::count_if(run.nodes, [&](auto node) { return std::ranges::count(nodes, node) > 0; });
  const MilliGpus on_node = std::min(run.rate / run.shape.nodes, job.rate / job.shape.nodes);
  return waste + (std::max<std::int64_t>(1, shared) * on_node * job.shape.min_runtime.count());
}

bool can_afford_booking(const Cluster& cluster, const LiveJob& job, Time start_by) {
  const int wanted = cluster.wanted_by_others(job.account, job.shape.gpus());
  const Charge idle = wanted * kOneGpu * (start_by - cluster.now()).count() / 2;
  return !exceeds_bound(cluster, job.account, idle - (job.min_charge() / kChargePerHarm));
}

bool has_unpaid_harm(const Cluster& cluster, AccountIndex account) { return exceeds_bound(cluster, account, 0); }

}  // namespace bursar::core
