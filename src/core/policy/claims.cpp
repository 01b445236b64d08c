#include "core/policy/claims.hpp"

namespace bursar::core {
namespace {

// Inside a budget, a job counts as this many times its minimum charge on top of its owner's use. So small jobs go
// round large ones, which cannot use the gaps and get bookings instead.
constexpr Charge kSizeWeight = 60;

// A person may stop a colleague's run if, with their job, they would have used this many times less.
constexpr Charge kMuchLighter = 2;

// Small protected runs in every gap keep larger jobs from whole nodes for good, so order alone would let a budget of 2%
// hold a fifth of a cluster. From this standing on, a budget that holds more than its share is overdrawn.
// A parent is so once past its leeway, since its children can keep its runs protected by stopping each other.
constexpr double kOverdrawn = 2;

// A budget has the worst tier on its path, so that no division of it makes a better claim than the whole has.
Tier tier_with(const Headroom& room, MilliGpus extra) {
  if (room.is_over()) return extra <= room.to_floor ? Tier::under_floor : Tier::rest;
  return extra <= room.to_share ? Tier::owed : Tier::under_allotment;
}

class BursarRules final : public Rules {
  Charge weight(const Cluster& cluster, const Ticket& job) const override {
    // Below its owner's highest priority a job counts as their largest, so that it never goes round their others.
    const Backlog& backlog = cluster.backlog(job.spender);
    const Charge size = -job.lowness < backlog.top_priority() ? backlog.largest_charge() : job.charge;
    return cluster.ledger().spent_by(job.spender) + (kSizeWeight * size);
  }

  // What a budget is owed it may take, and keeps. Beyond that it is the same order, but clearly so, so that the one
  // that is stopped cannot do the same.
  std::optional<StopCause> outranks(const Cluster& cluster, const Claim& job, const Claim& run) const override {
    const Ledger& ledger = cluster.ledger();
    if (job.tier > run.tier) return std::nullopt;
    if (ledger[run.account].exhausted) return StopCause::funded_job;
    if (job.tier < run.tier)
      return job.tier == Tier::under_allotment ? StopCause::lower_standing : StopCause::owed_budget;
    if (run.tier == Tier::owed) {
      if (!Ledger::is_subtree(run.account) && tier_of(cluster, run.account, 0) == Tier::owed) return std::nullopt;
      const Headroom room = ledger.path_gauge(job.account).headroom(Margin::against);
      if (tier_with(room, std::max<MilliGpus>(1, job.rate)) == Tier::owed) return StopCause::owed_budget;
    }
    const auto [ours, theirs] = ledger.parting(job.account, run.account);
    const double added = 0.5 * job.min_charge / (ledger.gauge(ours).window_allotment + 1);
    const bool lower = ledger.standing(ours) + added + cluster.settings().preemption_margin < ledger.standing(theirs);
    return lower ? std::optional{StopCause::lower_standing} : std::nullopt;
  }

  std::optional<StopCause> outranks_colleague(const Cluster& cluster, const LiveJob& job,
                                              const LiveJob& run) const override {
    if (job.request.first != run.request.first)
      return job.request.first ? std::optional{StopCause::put_first} : std::nullopt;
    if (job.spender == run.spender)
      return job.request.priority > run.request.priority ? std::optional{StopCause::priority} : std::nullopt;
    const Ledger& ledger = cluster.ledger();
    const bool lighter = ledger.spent_by(job.spender) + job.min_charge() < ledger.spent_by(run.spender) / kMuchLighter;
    return lighter ? std::optional{StopCause::lighter_user} : std::nullopt;
  }
};

constinit const BursarRules kRules;

}  // namespace

const Rules& rules_of(const Cluster& cluster) { return cluster.is_baseline() ? *cluster.settings().baseline : kRules; }

Tier tier_of(const Cluster& cluster, AccountIndex account, MilliGpus extra) {
  return tier_with(cluster.ledger().path_gauge(account).headroom(), extra);
}

Tier own_tier(const Cluster& cluster, AccountIndex level) {
  return tier_with(cluster.ledger().gauge(level).headroom(), 1);
}

Tier own_tier_of_runs(const Cluster& cluster, AccountIndex level) {
  if (!Ledger::is_subtree(level) && cluster.ledger()[level].exhausted) return Tier::rest;
  return tier_with(cluster.ledger().gauge(level).headroom(Margin::in_favour), 0);
}

Claim claim_of(const Cluster& cluster, const LiveJob& job) {
  return {job.account, tier_of(cluster, job.account, std::max<MilliGpus>(1, job.rate / 2)), job.rate, job.min_charge()};
}

Claim claim_of_run(const Cluster& cluster, AccountIndex account, MilliGpus rate) {
  const PathGauge& path = cluster.ledger().path_gauge(account);
  return {account, path.exhausted ? Tier::rest : tier_with(path.headroom(Margin::in_favour), -rate / 2)};
}

bool goes_before(const Cluster& cluster, QueueKind queue, AccountIndex left, AccountIndex right) {
  if (left == right || (queue != QueueKind::free && rules_of(cluster).is_one_queue())) return false;
  const auto by_tier = tier_of(cluster, left) <=> tier_of(cluster, right);
  return has_tiers(cluster, queue) && by_tier != 0 ? by_tier < 0 : goes_before_in_tier(cluster, queue, left, right);
}

bool goes_before_in_tier(const Cluster& cluster, QueueKind queue, AccountIndex left, AccountIndex right) {
  const Ledger& ledger = cluster.ledger();
  std::tie(left, right) = ledger.parting(left, right);
  const auto by_standing = [&](AccountIndex level) { return std::pair{ledger.standing(level), ledger[level].budget}; };
  // Siblings take turns, so a subtree gets one turn however many budgets it holds.
  const auto by_turn = [&](AccountIndex level) {
    return std::tuple{ledger[level].usage.commitment.free_size, ledger[level].last_free_start, ledger[level].budget};
  };
  return queue == QueueKind::free ? by_turn(left) < by_turn(right) : by_standing(left) < by_standing(right);
}

Rank rank_of(const Cluster& cluster, QueueKind queue, const Ticket& job) {
  if (queue == QueueKind::free) return {job.not_put_first, cluster.ledger().held_by(job.spender).free_size, job};
  return {job.not_put_first, rules_of(cluster).weight(cluster, job), job};
}

Comparison standings_of(const Cluster& cluster, AccountIndex favoured, AccountIndex other) {
  const Ledger& ledger = cluster.ledger();
  if (favoured != other) std::tie(favoured, other) = ledger.parting(favoured, other);
  return {ledger[other].budget, ledger.standing(other), ledger[favoured].budget, ledger.standing(favoured)};
}

std::optional<StopCause> outranks(const Cluster& cluster, const LiveJob& job, const LiveJob& run) {
  const Claim theirs = claim_of_run(cluster, run.account, run.rate);
  const auto cause = job.account == run.account ? rules_of(cluster).outranks_colleague(cluster, job, run)
                                                : rules_of(cluster).outranks(cluster, claim_of(cluster, job), theirs);
  return !cause && run.idle && cluster.settings().stop_idle_runs ? StopCause::idle : cause;
}

// Of its own budget's runs it takes the smaller and the later, which went round it. Equals do not stop each other.
bool booking_may_stop(const Cluster& cluster, const LiveJob& booked, const LiveJob& run) {
  if (booked.account != run.account || !run.funded || outranks(cluster, booked, run)) return true;
  const auto key = [](const auto& job) { return std::tuple{-job.shape.gpus(), job.request.submitted, job.request.id}; };
  return key(booked) < key(run) && !rules_of(cluster).outranks_colleague(cluster, run, booked);
}

// As with rights, half of the job is counted in, so that a budget of large jobs is as often over as under. A
// parent's leeway is only for a job that fits whole, or many small children could each overshoot by it.
std::optional<std::pair<AccountIndex, Charge>> lack_of_cover(const Cluster& cluster, const LiveJob& job) {
  const Ledger& ledger = cluster.ledger();
  const Charge own_booking = job.phase == Phase::booked ? job.min_charge() : 0;
  const auto lack = [&](AccountIndex level, double limit, Charge counted_in) {
    const Gauge& gauge = ledger.gauge(level);
    const auto allowed = [limit](Charge all) { return static_cast<Charge>(limit * all); };
    const Charge other_bookings = ledger[level].usage.commitment.booked - own_booking;
    const Charge in_window = allowed(gauge.window_allotment) - other_bookings - counted_in;
    return std::pair{gauge.spent - std::min(in_window, allowed(gauge.allotment)), level};
  };
  auto strict = lack(job.account, 1, job.min_charge() / 2);
  auto by_leeway = lack(job.account, 1, job.min_charge());
  for (const AccountIndex level : ledger[job.account].path | std::views::filter(Ledger::is_subtree)) {
    strict = std::max(strict, lack(level, 1, job.min_charge() / 2));
    by_leeway = std::max(by_leeway, lack(level, 1 + cluster.settings().parents_leeway, job.min_charge() / 2));
  }
  const bool could_fit = job.min_charge() <= ledger.gauge(job.account).window_allotment;
  const auto [amount, level] = could_fit ? std::min(strict, by_leeway) : strict;
  return amount > 0 ? std::optional{std::pair{level, amount}} : std::nullopt;
}

// It leaves no more idle than the others are owed and wait for, so nobody can idle more than their own share by this.
bool must_leave_room(const Cluster& cluster, const LiveJob& job) {
  const Ledger& ledger = cluster.ledger();
  const auto is_overdrawn = [&](AccountIndex level) {
    const double most = Ledger::is_subtree(level) ? 1 + cluster.settings().parents_leeway : kOverdrawn;
    return ledger.standing(level) > most && ledger.gauge(level).to_share < 0;
  };
  if (cluster.is_baseline() || job.shape.reservation || std::ranges::none_of(ledger[job.account].path, is_overdrawn))
    return false;
  const Queue& queue = cluster.queue(QueueKind::funded);
  MilliGpus left = kOneGpu * std::max(0, cluster.nodes().index(Depth::open).gpus() - job.shape.gpus());
  for (const AccountIndex other : queue.accounts()) {
    if (left >= 0 && tier_of(cluster, other) == Tier::owed)
      left -= std::min(kOneGpu * queue.gpus_wanted_by(other), ledger.gauge(other).to_share);
  }
  return job.shape.gpus() > 0 && left < 0;
}

// A budget's allowance is its floor, so that adding people to it gains it nothing.
bool may_use_lane(const Cluster& cluster, const LiveJob& job) {
  const Settings& settings = cluster.settings();
  const Ledger& ledger = cluster.ledger();
  const Time period_begin = cluster.now() - kLanePeriod;
  const Charge asked = job.shape.min_gpu_time();
  const Charge for_person = settings.debug_allowance_per_day.count() * kOneGpu;
  const Allowance& own = cluster.allowance(job.person);
  if (own.gpus + job.shape.gpus() > settings.debug_allowance_gpus) return false;
  if (own.used.since(period_begin) + own.promised + asked > for_person) return false;
  return std::ranges::all_of(ledger[job.account].path, [&](AccountIndex level) {
    const auto for_budget = static_cast<Charge>(settings.floor * (ledger.share_now(level) * kLanePeriod.count()));
    const Charge drawn = ledger[level].lane.since(period_begin) + ledger[level].usage.commitment.in_lane;
    return drawn + asked <= std::max(for_person, for_budget);
  });
}

}  // namespace bursar::core
