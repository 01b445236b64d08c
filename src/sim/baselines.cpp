#include "sim/baselines.hpp"

#include <algorithm>
#include <utility>

#include "core/policy/rules.hpp"

namespace bursar {
namespace {

using core::AccountIndex;
using core::Claim;
using core::Cluster;
using core::LiveJob;

// Rounded up, so that the baselines lose nothing to rounding.
int share_in_gpus(const Cluster& cluster, AccountIndex account) {
  return static_cast<int>(((cluster.gpu_counts().capacity * cluster.ledger().fraction(account)) + kWhole - 1) / kWhole);
}

// What they have in common: budgets by standing, jobs by priority and age, and no funded run is stopped.
class Baseline : public core::Rules {
 public:
  [[nodiscard]] Charge weight(const Cluster& /*cluster*/, const core::Ticket& /*job*/) const override { return 0; }
  [[nodiscard]] std::optional<StopCause> outranks(const Cluster& /*cluster*/, const Claim& /*job*/,
                                                  const Claim& /*run*/) const override {
    return std::nullopt;
  }
  [[nodiscard]] std::optional<StopCause> outranks_colleague(const Cluster& /*cluster*/, const LiveJob& /*job*/,
                                                            const LiveJob& /*run*/) const override {
    return std::nullopt;
  }
};

// The published model: a standing that is lower by the margin may stop runs past their minimum runtime.
class FairShare final : public Baseline {
 public:
  static constexpr double kMargin = 0.02;  // Its own, so that tuning bursar does not move its yardstick.

  [[nodiscard]] std::optional<StopCause> outranks(const Cluster& cluster, const Claim& job,
                                                  const Claim& run) const override {
    const core::Ledger& ledger = cluster.ledger();
    const auto [ours, theirs] = ledger.parting(job.account, run.account);
    const bool lower = ledger.standing(ours) + kMargin < ledger.standing(theirs);
    return lower ? std::optional{StopCause::lower_standing} : std::nullopt;
  }
};

// One queue for all budgets, each capped at its share. A job larger than the cap may run alone, or it would never run.
class StrictPriority final : public Baseline {
 public:
  [[nodiscard]] bool is_one_queue() const override { return true; }
  [[nodiscard]] bool admits(const Cluster& cluster, const LiveJob& job) const override {
    const MilliGpus held = cluster.ledger()[job.account].usage.commitment.funded_size;
    return held == 0 || held + job.size <= kOneGpu * share_in_gpus(cluster, job.account);
  }
};

class Quota final : public Baseline {
 public:
  [[nodiscard]] std::optional<int> quota(const Cluster& cluster, AccountIndex account) const override {
    return share_in_gpus(cluster, account);
  }
};

struct NamedRules {
  std::string_view name;
  const core::Rules* baseline = nullptr;
};

const NamedRules& entry_for(Policy policy) {
  static const FairShare fair_share;
  static const StrictPriority priority;
  static const Quota quota;
  static const Baseline slurm;  // It only marks the settings: no pass of the core runs under it.
  static const std::array<NamedRules, kPolicies.size()> table{
      {{"bursar"}, {"fairshare", &fair_share}, {"priority", &priority}, {"quota", &quota}, {"slurm", &slurm}}};
  return table.at(std::to_underlying(policy));
}

}  // namespace

std::string_view name_of(Policy policy) { return entry_for(policy).name; }

std::optional<Policy> policy_named(std::string_view name) {
  const auto* found = std::ranges::find_if(kPolicies, [&](Policy policy) { return name_of(policy) == name; });
  return found == kPolicies.end() ? std::nullopt : std::optional{*found};
}

Settings with_policy(Settings settings, Policy policy) {
  settings.baseline = entry_for(policy).baseline;
  return settings;
}

Policy policy_of(const Settings& settings) {
  return *std::ranges::find_if(kPolicies,
                               [&](Policy policy) { return entry_for(policy).baseline == settings.baseline; });
}

}  // namespace bursar
