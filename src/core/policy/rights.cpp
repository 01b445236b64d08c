#include "core/policy/rights.hpp"

#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

constexpr int kFarLarger = 8;

bool is_within_share(const Ledger& ledger, AccountIndex account) {
  return ledger.holding(account) <= ledger.share_now(account) && ledger.standing(account) < 1;
}

// Without the margin, two budgets of nearly equal standing would stop each other in turn.
bool stands_clearly_lower(const Cluster& cluster, AccountIndex account, AccountIndex other) {
  return cluster.ledger.standing(account) + cluster.settings.preemption_margin < cluster.ledger.standing(other);
}

// A share is seldom a whole number of jobs, so the last may pass it.
bool is_owed_room_of(const Cluster& cluster, AccountIndex budget, AccountIndex victim, MilliGpus rate) {
  const Ledger& ledger = cluster.ledger;
  if (ledger.holding(victim) <= ledger.share_now(victim) || !ledger.owed_now(budget)) return false;
  const MilliGpus share = ledger.share_now(budget);
  return ledger.holding(budget) + rate <= share || (rate <= share && stands_clearly_lower(cluster, budget, victim));
}

std::optional<StopCause> colleague_outranks(const Cluster& cluster, const LiveJob& job, const LiveJob& victim) {
  if (cluster.settings.policy != Policy::bursar) return std::nullopt;
  if (job.request.first != victim.request.first) {
    return job.request.first ? std::optional{StopCause::put_first} : std::nullopt;
  }
  if (job.spender == victim.spender) {
    return job.request.priority > victim.request.priority ? std::optional{StopCause::priority} : std::nullopt;
  }
  // With the job's own minimum counted in, the victim's owner cannot turn round and do the same.
  const Charge with_job = cluster.ledger.spent_by(job.spender) + job.min_charge();
  if (is_much_heavier(cluster.ledger.spent_by(victim.spender), with_job)) return StopCause::lighter_user;
  return std::nullopt;
}

bool must_be_patient(const Cluster& cluster, const LiveJob& job, ClaimKind kind, const LiveJob& victim) {
  if (victim.shape.nodes == 1) return false;
  if (kind == ClaimKind::turn && is_pausing(cluster, job)) return true;
  return victim.shape.gpus() >= kFarLarger * job.shape.gpus() &&
         cluster.now - job.waiting_since < patience(cluster.settings, kind);
}

}  // namespace

bool is_pausing(const Cluster& cluster, const LiveJob& job) {
  return cluster.settings.policy == Policy::bursar && job.request.past_runs > 0 &&
         cluster.now - job.waiting_since < pause_after_stop(cluster.settings);
}

Duration patience(const Settings& settings, ClaimKind kind) {
  if (settings.policy != Policy::bursar || kind >= ClaimKind::booking) return {};
  return kind == ClaimKind::lane ? lane_patience(settings) : 2 * review_interval(settings);
}

std::optional<StopCause> budget_outranks(const Cluster& cluster, AccountIndex budget, AccountIndex victim,
                                         MilliGpus rate) {
  const Ledger& ledger = cluster.ledger;
  const Policy policy = cluster.settings.policy;
  if (policy == Policy::priority || policy == Policy::quota || cluster.is_saving(budget)) return std::nullopt;
  if (policy == Policy::bursar && is_owed_room_of(cluster, budget, victim, rate)) return StopCause::owed_budget;
  if (cluster.is_saving(victim)) return StopCause::saving_up;

  const auto [ours, theirs] = ledger.parting(budget, victim);
  if (!stands_clearly_lower(cluster, ours, theirs)) return std::nullopt;
  if (policy == Policy::bursar && is_within_share(ledger, victim)) return std::nullopt;
  return StopCause::lower_standing;
}

std::optional<StopCause> job_outranks(const Cluster& cluster, const LiveJob& job, const LiveJob& victim) {
  const auto cause = job.account == victim.account ? colleague_outranks(cluster, job, victim)
                                                   : budget_outranks(cluster, job.account, victim.account, job.rate);
  if (!cause && victim.idle && cluster.settings.stop_idle_runs) return StopCause::idle;
  return cause;
}

// Of its own budget, a booking also takes back the room of later jobs that went round it, and for a first run that of
// smaller ones. Otherwise a budget's small jobs could keep its large one waiting for ever. A debug gang may borrow its
// owner's nodes, rather than idle others for hours to gather its own.
bool booking_may_stop(const Cluster& cluster, const LiveJob& booked, const LiveJob& victim) {
  if (booked.account != victim.account || !victim.funded || job_outranks(cluster, booked, victim)) return true;
  const bool later =
      std::pair{victim.request.submitted, victim.request.id} > std::pair{booked.request.submitted, booked.request.id};
  const bool smaller = booked.request.past_runs == 0 && victim.shape.gpus() < booked.shape.gpus();
  const bool borrows = booked.spender == victim.spender && is_debug_gang(cluster.settings, booked);
  return (later || smaller || borrows) && !colleague_outranks(cluster, victim, booked);
}

VictimTier victim_tier(const Cluster& cluster, const LiveJob& job, ClaimKind kind, const Occupant& occupant) {
  if (!job.funded || occupant.preemptibility == Preemptibility::stuck) return VictimTier::forbidden;
  if (occupant.preemptibility == Preemptibility::leaving) return VictimTier::none;
  if (occupant.preemptibility == Preemptibility::free) return VictimTier::free_run;

  const LiveJob& victim = cluster.jobs[occupant.job];
  if (cluster.settings.stop_idle_runs && victim.idle) return VictimTier::none;
  if (kind == ClaimKind::lane || job_outranks(cluster, job, victim)) {
    return must_be_patient(cluster, job, kind, victim) ? VictimTier::forbidden : VictimTier::outranked_run;
  }
  if (kind == ClaimKind::promise || (kind == ClaimKind::booking && booking_may_stop(cluster, job, victim))) {
    return VictimTier::any_run;
  }
  return VictimTier::forbidden;
}

StopReason stop_reason(const Cluster& cluster, const LiveJob& job, ClaimKind kind, const LiveJob& victim) {
  StopReason reason{.cause = StopCause::funded_job, .for_job = job.request.id};
  if (victim.funded) {
    const auto merit = kind == ClaimKind::lane ? std::nullopt : job_outranks(cluster, job, victim);
    reason.cause = merit.value_or(kind == ClaimKind::lane ? StopCause::debug_job : StopCause::booking);
  }
  const bool compared_at_parting = reason.cause == StopCause::lower_standing;
  const auto [favoured, stopped] = compared_at_parting ? cluster.ledger.parting(job.account, victim.account)
                                                       : std::pair{job.account, victim.account};
  reason.standings = {.stopped = cluster.ledger[stopped].budget,
                      .stopped_standing = cluster.ledger.standing(stopped),
                      .favoured = cluster.ledger[favoured].budget,
                      .favoured_standing = cluster.ledger.standing(favoured)};
  return reason;
}

}  // namespace bursar::core
