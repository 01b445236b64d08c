#pragma once

#include <algorithm>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/budget_tree.hpp"
#include "core/ledger/flat_weights.hpp"
#include "core/ledger/gauge.hpp"
#include "core/ledger/share_table.hpp"
#include "core/ledger/tally.hpp"
#include "core/ledger/usage.hpp"
#include "core/plan.hpp"
#include "core/prefetch.hpp"
#include "core/settings.hpp"
#include "core/views.hpp"

namespace bursar::core {

using SpenderIndex = std::uint32_t;
using AccountPath = boost::container::small_vector<AccountIndex, 4>;

inline constexpr Duration kLanePeriod = std::chrono::days{1};  // Over which time in the debug lane counts.

// Every budget has an account for the jobs that name it. A parent has a second one, for its whole subtree, under
// which its own jobs stand as one more child.
struct LedgerAccount {
  BudgetId budget{};
  bool exhausted = false;  // Its grant is spent, or one above it. For a subtree: of any budget in it.
  AccountPath path;        // From the top of the tree down to this account.
  std::optional<int> max_gpus;
  std::optional<int> max_gpus_per_person;
  Usage usage;
  Tally harm;
  Tally lane;  // Time in the debug lane, entered as each protection ends.
  Time last_free_start = Time::min();
  boost::container::flat_map<std::string, SpenderIndex, std::less<>> spenders;

  [[nodiscard]] bool is_capped() const { return max_gpus || max_gpus_per_person; }
};

// One person in one budget.
struct alignas(kCacheLine) Spender {
  AccountIndex account = 0;
  Usage usage;
};

// One cluster's accounts: what each budget was allotted and has used over the sliding window.
//
//   standing = (used in the window + protected time to come) ÷ allotment
//
// A quarter of 64 GPUs is allotted 16 × 168 = 2,688 GPU-hours a week. With 1,280 used, and 8 GPUs protected for
// 8 hours more, it stands at (1,280 + 64) ÷ 2,688 = 0.5.
class Ledger {
 public:
  Ledger(const Settings& settings, Time now) : window_(settings.window) {
    advance(now);
    set_limits(settings);
  }

  void set_limits(const Settings& settings);

  void advance(Time now);
  [[nodiscard]] Time next_tick() const { return next_tick_; }

  struct Revision {
    std::vector<ShareStep> shares;  // Those that changed.
    // No budget that it had is changed but for a hundredth of its share, as when one of many people gets their own.
    bool is_slight = true;
  };
  Revision set_budgets(const BudgetTree& tree, std::string_view cluster);
  // The same for a tree that differs from the last by this budget. For one of many equals, it looks at no other.
  Revision add_budget(const BudgetTree& tree, BudgetId added, std::string_view cluster);
  void recall_shares(const History& history, std::string_view cluster);  // After what was in service.
  void record_in_service(Time from, MilliGpus in_service);

  AccountIndex open_account(BudgetId budget);
  SpenderIndex open_spender(BudgetId budget, std::string_view person);

  // Both count against the person, the budget and every budget above it.
  void charge(SpenderIndex spender, Time from, MilliGpus change);
  void commit(SpenderIndex spender, const Commitment& before, const Commitment& after);
  // These count against the budget and every budget above it.
  void add_harm(AccountIndex account, Time at, Charge amount);
  void add_lane_time(AccountIndex account, Time at, Charge amount);
  void note_free_start(AccountIndex account, Time at);

  [[nodiscard]] std::size_t size() const { return accounts_.size(); }
  [[nodiscard]] const LedgerAccount& operator[](AccountIndex index) const { return accounts_[index]; }
  [[nodiscard]] AccountIndex account_of(BudgetId budget) const { return by_budget_.at(budget); }
  [[nodiscard]] AccountIndex subtree_of(BudgetId budget) const;
  [[nodiscard]] static bool is_subtree(AccountIndex index) { return index % 2 == 1; }
  [[nodiscard]] bool is_under(AccountIndex index, AccountIndex level) const {
    return std::ranges::count(accounts_[index].path, level) > 0;
  }
  [[nodiscard]] AccountIndex account_of_spender(SpenderIndex spender) const { return spenders_[spender].account; }
  [[nodiscard]] Charge spent_by(SpenderIndex spender) const { return spenders_[spender].usage.spent(now_, window_); }
  [[nodiscard]] const Commitment& held_by(SpenderIndex spender) const { return spenders_[spender].usage.commitment; }
  [[nodiscard]] Charge spent(AccountIndex index) const { return accounts_[index].usage.spent(now_, window_); }
  [[nodiscard]] Charge harm(AccountIndex index) const { return accounts_[index].harm.since(now_ - window_); }
  [[nodiscard]] Charge used_by(std::string_view person, BudgetId budget) const;

  // As of the account's last change or the last tick, whichever is later, which spares a pass working out every
  // budget's again. A tick is 15 minutes of a week: after a budget's first day, far less drift than the margin.
  [[nodiscard]] const Gauge& gauge(AccountIndex index) const {
    return memos_[index].read_in >= changed_in(index) ? memos_[index].gauge : read_gauge(index);
  }
  // The version rises with each change to a gauge, which is also one to those above it.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] std::uint64_t changed_in(AccountIndex index) const {
    return std::max(epoch_, memos_[index].changed_in);
  }
  [[nodiscard]] double standing(AccountIndex index) const { return gauge(index).standing; }
  [[nodiscard]] const PathGauge& path_gauge(AccountIndex index) const {
    const PathMemo& memo = paths_[index];
    return memo.read_in >= changed_in(memo.top) ? memo.gauge : read_path(index);
  }
  [[nodiscard]] MilliGpus holding(AccountIndex index) const { return accounts_[index].usage.commitment.holding; }
  [[nodiscard]] Fraction fraction(AccountIndex index) const { return shares_.fraction(index); }
  [[nodiscard]] MilliGpus share_now(AccountIndex index) const {
    return part_of(in_service_.current(), fraction(index));
  }
  [[nodiscard]] Charge allotment(AccountIndex index) const;
  [[nodiscard]] Charge whole_window_allotment(AccountIndex index) const { return allotment(index, now_, window_); }
  [[nodiscard]] BudgetStatus status(AccountIndex index) const;

  // The two siblings at which the paths to two different accounts part.
  [[nodiscard]] std::pair<AccountIndex, AccountIndex> parting(AccountIndex left, AccountIndex right) const {
    const auto [on_left, on_right] = std::ranges::mismatch(accounts_[left].path, accounts_[right].path);
    return {*on_left, *on_right};
  }

 private:
  struct Memo {
    Time changed_at = Time::min();
    std::uint64_t changed_in = 0;
    std::uint64_t read_in = 0;
    Gauge gauge;
  };

  // It holds until anything changes under the same top-level budget.
  struct alignas(kCacheLine) PathMemo {
    std::uint64_t read_in = 0;
    AccountIndex top = 0;
    PathGauge gauge;
  };

  [[nodiscard]] ShareTable::Moment moment(Time time) const { return {time, window_, in_service_}; }
  std::vector<ShareStep> set_shares(const std::vector<Budget>& budgets, const std::vector<Portion>& portions,
                                    std::string_view cluster);  // Returns those that changed.
  void sum_subtrees();
  void note_change(const AccountPath& path);
  void note_change_to_all();
  const Gauge& read_gauge(AccountIndex index) const;
  const PathGauge& read_path(AccountIndex index) const;
  [[nodiscard]] Charge allotment(AccountIndex index, Time at, Duration most_ahead) const;

  Duration window_;
  double floor_ = 0;
  double margin_ = 0;
  double parents_leeway_ = 0;
  Time now_;
  Time tick_;
  Time next_tick_ = Time::min();
  Time all_changed_at_ = Time::min();
  std::uint64_t version_ = 1;
  std::uint64_t epoch_ = 1;  // The version of the last tick, or change to all accounts.
  Level in_service_;
  ShareTable shares_;
  std::optional<FlatWeights> flat_;
  bool may_have_twins_ = false;  // A stored past may keep equal shares apart, until a change to each joins them.
  std::vector<LedgerAccount> accounts_;  // For each budget, its own and then its subtree's, which a leaf leaves unused.
  std::vector<Spender> spenders_;
  std::unordered_map<BudgetId, AccountIndex> by_budget_;
  mutable std::vector<Memo> memos_;
  mutable std::vector<PathMemo> paths_;
};

}  // namespace bursar::core
