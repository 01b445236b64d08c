#include "core/ledger/ledger.hpp"

#include <algorithm>
#include <limits>

namespace bursar::core {
namespace {

// A young budget is allotted this much of the window ahead (4 hours of a week), so its first standings are finite.
constexpr int kHeadStartsInWindow = 42;

}  // namespace

AccountIndex Ledger::open_account(BudgetId budget) {
  const auto [found, added] = by_budget_.try_emplace(budget, static_cast<AccountIndex>(accounts_.size()));
  if (added) {
    accounts_.push_back({.budget = budget, .path = {found->second}});
    accounts_.push_back({.budget = budget});
    standings_.resize(accounts_.size());
  }
  return found->second;
}

SpenderIndex Ledger::open_spender(BudgetId budget, std::string_view person) {
  const AccountIndex index = open_account(budget);
  auto& spenders = accounts_[index].spenders;
  if (const auto found = spenders.find(person); found != spenders.end()) return found->second;
  spenders_.push_back({.account = index});
  return spenders.emplace(person, static_cast<SpenderIndex>(spenders_.size() - 1)).first->second;
}

AccountIndex Ledger::subtree_of(BudgetId budget) const {
  const AccountIndex own = account_of(budget);
  return accounts_[own + 1].path.empty() ? own : own + 1;
}

std::vector<ShareStep> Ledger::set_budgets(const BudgetTree& tree, std::string_view cluster) {
  const std::vector<Budget>& budgets = tree.budgets();
  const std::vector<Portion> portions = tree.portions(cluster);
  std::vector<ShareStep> changed;
  bool reshaped = false;
  for (std::size_t place = 0; place < budgets.size(); ++place) {
    const Budget& budget = budgets[place];
    const AccountIndex own = open_account(budget.id);
    const AccountIndex subtree = own + 1;
    const bool has_children = place + 1 < budgets.size() && tree.parent_of(budgets[place + 1].id) == &budget;

    const Budget* parent = tree.parent_of(budget.id);
    auto path = parent == nullptr ? std::vector<AccountIndex>{} : accounts_[account_of(parent->id) + 1].path;
    if (has_children) path.push_back(subtree);
    accounts_[subtree].path = has_children ? path : std::vector<AccountIndex>{};
    path.push_back(own);
    reshaped = reshaped || path != accounts_[own].path;
    accounts_[own].path = std::move(path);

    accounts_[own].max_gpus.reset();
    accounts_[has_children ? subtree : own].max_gpus = budget.grant_on(cluster).max_gpus;

    const bool own_changed = set_share(own, now_, portions[place].own);
    if (set_share(subtree, now_, portions[place].whole) || own_changed) {
      changed.push_back(
          {.time = now_, .cluster = std::string{cluster}, .budget = budget.id, .portion = portions[place]});
    }
  }
  if (reshaped) sum_subtrees();
  std::ranges::fill(standings_, Memo{});
  return changed;
}

// A budget that moves takes its history along, so its old and new parents are counted afresh.
void Ledger::sum_subtrees() {
  std::vector<std::vector<const Level*>> parts(accounts_.size());
  for (AccountIndex own = 0; own < accounts_.size(); own += 2) accounts_[own + 1].usage = {};
  for (AccountIndex own = 0; own < accounts_.size(); own += 2) {
    for (const AccountIndex above : accounts_[own].path) {
      if (above == own) continue;
      parts[above].push_back(&accounts_[own].usage.charged);
      accounts_[above].usage.commitment.add(accounts_[own].usage.commitment, 1);
    }
  }
  for (AccountIndex subtree = 1; subtree < accounts_.size(); subtree += 2) {
    accounts_[subtree].usage.charged = Level::sum(parts[subtree]);
  }
}

void Ledger::record(const ShareStep& step) {
  const AccountIndex own = open_account(step.budget);
  set_share(own, step.time, step.portion.own);
  set_share(own + 1, step.time, step.portion.whole);
}

bool Ledger::set_share(AccountIndex index, Time from, Fraction fraction) {
  auto& shares = accounts_[index].shares;
  if (accounts_[index].fraction() == fraction) return false;
  if (!shares.empty() && shares.back().first == from) shares.pop_back();
  shares.emplace_back(from, fraction);
  while (shares.size() > 1 && shares[1].first <= now_ - window_) shares.erase(shares.begin());
  return true;
}

void Ledger::record_in_service(Time from, MilliGpus in_service) {
  in_service_.forget_before(now_ - window_);
  in_service_.add(from, in_service - in_service_.current());
  std::ranges::fill(standings_, Memo{});
}

void Ledger::charge(SpenderIndex spender, Time from, MilliGpus change) {
  if (change == 0) return;
  spenders_[spender].usage.charge(from, change, now_ - window_);
  for (const AccountIndex index : accounts_[spenders_[spender].account].path) {
    accounts_[index].usage.charge(from, change, now_ - window_);
    standings_[index] = {};
  }
}

void Ledger::commit(SpenderIndex spender, const Commitment& before, const Commitment& after) {
  Commitment change = after;
  change.add(before, -1);
  spenders_[spender].usage.commitment.add(change, 1);
  for (const AccountIndex index : accounts_[spenders_[spender].account].path) {
    accounts_[index].usage.commitment.add(change, 1);
    standings_[index] = {};
  }
}

// Share × GPUs in service over the window, plus up to `most_ahead` of the time for which the window has had no share.
Charge Ledger::allotment(AccountIndex index, Duration most_ahead) const {
  const auto& shares = accounts_[index].shares;
  const Time window_begin = now_ - window_;
  Charge total = 0;
  Duration unfunded = window_;
  for (std::size_t step = 0; step < shares.size(); ++step) {
    const Time begin = std::max(shares[step].first, window_begin);
    const Time end = step + 1 < shares.size() ? shares[step + 1].first : now_;
    if (end <= begin || shares[step].second == 0) continue;
    total += part_of(in_service_.area(begin, end), shares[step].second);
    unfunded -= end - begin;
  }
  return total + (share_now(index) * std::min(unfunded, most_ahead).count());
}

Charge Ledger::allotment(AccountIndex index) const { return allotment(index, window_ / kHeadStartsInWindow); }

double Ledger::compute_standing(AccountIndex index) const {
  const Charge spent = accounts_[index].usage.spent(now_, window_);
  const Charge allotted = allotment(index);
  double standing = 0;
  if (spent > 0) {
    standing = allotted > 0 ? static_cast<double>(spent) / static_cast<double>(allotted)
                            : std::numeric_limits<double>::infinity();
  }
  standings_[index] = {.at = now_, .standing = standing};
  return standing;
}

Charge Ledger::unspent(AccountIndex index) const {
  return whole_window_allotment(index) - accounts_[index].usage.spent(now_, window_);
}

Charge Ledger::unused(AccountIndex index) const {
  return allotment(index) - accounts_[index].usage.used(now_, window_);
}

Charge Ledger::used_by(std::string_view person, BudgetId budget) const {
  const auto& spenders = accounts_[account_of(budget)].spenders;
  const auto found = spenders.find(person);
  return found == spenders.end() ? 0 : spenders_[found->second].usage.used(now_, window_);
}

BudgetStatus Ledger::status(AccountIndex index) const {
  const LedgerAccount& account = accounts_[index];
  return {.budget = account.budget,
          .portion = {.whole = account.fraction(), .own = accounts_[account_of(account.budget)].fraction()},
          .share_now = share_now(index),
          .holding = holding(index),
          .allotment = allotment(index),
          .used = account.usage.used(now_, window_),
          .promised = account.usage.commitment.promised(now_),
          .standing = standing(index),
          .owed_now = owed_now(index)};
}

}  // namespace bursar::core
