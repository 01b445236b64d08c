#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/budget_tree.hpp"
#include "core/ledger/usage.hpp"
#include "core/plan.hpp"
#include "core/views.hpp"

namespace bursar::core {

using AccountIndex = std::uint32_t;
using SpenderIndex = std::uint32_t;

// Every budget has an account for the jobs that name it. A parent has a second one, for its whole subtree, under
// which its own jobs stand as one more child.
struct LedgerAccount {
  BudgetId budget{};
  std::vector<AccountIndex> path;  // From the top of the tree down to this account.
  std::optional<int> max_gpus;
  Usage usage;
  std::vector<std::pair<Time, Fraction>> shares;  // Each from its time on.
  std::map<std::string, SpenderIndex, std::less<>> spenders;

  [[nodiscard]] Fraction fraction() const { return shares.empty() ? 0 : shares.back().second; }
};

// One person in one budget.
struct Spender {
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
  Ledger(Duration window, Time now) : window_(window), now_(now) {}

  void advance(Time now) { now_ = now; }

  // Returns the shares that changed.
  std::vector<ShareStep> set_budgets(const BudgetTree& tree, std::string_view cluster);
  void record(const ShareStep& step);
  void record_in_service(Time from, MilliGpus in_service);

  AccountIndex open_account(BudgetId budget);
  SpenderIndex open_spender(BudgetId budget, std::string_view person);

  // Both count against the person, the budget and every budget above it.
  void charge(SpenderIndex spender, Time from, MilliGpus change);
  void commit(SpenderIndex spender, const Commitment& before, const Commitment& after);

  [[nodiscard]] std::size_t size() const { return accounts_.size(); }
  [[nodiscard]] const LedgerAccount& operator[](AccountIndex index) const { return accounts_[index]; }
  [[nodiscard]] AccountIndex account_of(BudgetId budget) const { return by_budget_.at(budget); }
  [[nodiscard]] AccountIndex subtree_of(BudgetId budget) const;
  [[nodiscard]] AccountIndex account_of_spender(SpenderIndex spender) const { return spenders_[spender].account; }
  [[nodiscard]] Charge spent_by(SpenderIndex spender) const { return spenders_[spender].usage.spent(now_, window_); }
  [[nodiscard]] int free_gpus_of(SpenderIndex spender) const { return spenders_[spender].usage.commitment.free_gpus; }
  [[nodiscard]] Charge used_by(std::string_view person, BudgetId budget) const;

  [[nodiscard]] double standing(AccountIndex index) const {
    const Memo& memo = standings_[index];
    return memo.at == now_ ? memo.standing : compute_standing(index);
  }
  [[nodiscard]] MilliGpus holding(AccountIndex index) const { return accounts_[index].usage.commitment.holding; }
  [[nodiscard]] MilliGpus share_now(AccountIndex index) const {
    return part_of(in_service_.current(), accounts_[index].fraction());
  }
  [[nodiscard]] bool owed_now(AccountIndex index) const {
    return holding(index) < share_now(index) && standing(index) < 1;
  }
  [[nodiscard]] Charge whole_window_allotment(AccountIndex index) const { return allotment(index, window_); }
  // What a whole window's allotment leaves, after time used and protected time to come.
  [[nodiscard]] Charge unspent(AccountIndex index) const;
  // What the allotment so far leaves, after time used alone.
  [[nodiscard]] Charge unused(AccountIndex index) const;
  [[nodiscard]] BudgetStatus status(AccountIndex index) const;

  // The two siblings at which the paths to two different accounts part.
  [[nodiscard]] std::pair<AccountIndex, AccountIndex> parting(AccountIndex left, AccountIndex right) const {
    const auto [on_left, on_right] = std::ranges::mismatch(accounts_[left].path, accounts_[right].path);
    return {*on_left, *on_right};
  }

 private:
  struct Memo {
    Time at = kNever;
    double standing = 0;
  };

  static std::int64_t part_of(std::int64_t amount, Fraction fraction) {
    return (amount / kWhole * fraction) + (amount % kWhole * fraction / kWhole);
  }

  bool set_share(AccountIndex index, Time from, Fraction fraction);
  void sum_subtrees();
  double compute_standing(AccountIndex index) const;
  [[nodiscard]] Charge allotment(AccountIndex index, Duration most_ahead) const;
  [[nodiscard]] Charge allotment(AccountIndex index) const;

  Duration window_;
  Time now_;
  Level in_service_;
  std::vector<LedgerAccount> accounts_;  // For each budget, its own and then its subtree's, which a leaf leaves unused.
  std::vector<Spender> spenders_;
  std::unordered_map<BudgetId, AccountIndex> by_budget_;
  mutable std::vector<Memo> standings_;
};

}  // namespace bursar::core
