#include "sim/slurm/fair_tree.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>

namespace bursar::slurm_model {
namespace {

constexpr Duration kHalfLife = std::chrono::days{7};  // PriorityDecayHalfLife

}  // namespace

FairTree::FairTree(const Scenario& scenario, std::string_view cluster) {
  std::map<BudgetId, int> people;
  for (const ScenarioJob& job : scenario.jobs) {
    if (users_.try_emplace({job.request.budget, job.request.person}).second) ++people[job.request.budget];
  }
  const std::vector<Portion> portions = scenario.budgets.portions(cluster);
  std::map<BudgetId, std::pair<Association, double>> accounts;  // With the shares of each of its own people.
  for (std::size_t place = 0; const Budget& budget : scenario.budgets.budgets()) {
    const Budget* parent = scenario.budgets.parent_of(budget.id);
    const Portion& portion = portions[place++];
    accounts[budget.id] = {
        add(parent == nullptr ? kRoot : accounts[parent->id].first, false, static_cast<double>(portion.whole)),
        static_cast<double>(portion.own) / std::max(1, people[budget.id])};
  }
  for (auto& [key, user] : users_) user = add(accounts[key.first].first, true, accounts[key.first].second);
  for (const Entry& parent : entries_) {
    double total = 0;
    for (const Association child : parent.children) total += entries_[child].shares;
    for (const Association child : parent.children) entries_[child].shares /= std::max(total, 1.0);
  }
  rank();
}

FairTree::Association FairTree::add(Association parent, bool is_user, double shares) {
  entries_.push_back({.parent = parent, .is_user = is_user, .shares = shares});
  return entries_[parent].children.emplace_back(entries_.size() - 1);
}

void FairTree::charge(Association user, double gpu_seconds) {
  for (; user != kRoot; user = entries_[user].parent) entries_[user].usage += gpu_seconds;
  entries_[kRoot].usage += gpu_seconds;
}

void FairTree::decay(Duration elapsed) {
  const double left = std::exp2(-static_cast<double>(elapsed.count()) / static_cast<double>(kHalfLife.count()));
  for (Entry& entry : entries_) entry.usage *= left;
}

void FairTree::rank() {
  for (Entry& entry : entries_) {
    const double unused = entry.shares > 0 ? std::numeric_limits<double>::infinity() : 0;
    entry.level = entry.usage > 0 ? entry.shares / (entry.usage / entries_[entry.parent].usage) : unused;
  }
  rank_ = users_left_ = users_.size();
  rank_among(entries_[kRoot].children, false);
}

// Depth first, and the highest level first. Tied users share a rank, and tied accounts pool their children.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of budgets.
void FairTree::rank_among(std::vector<Association> siblings, bool tied_with_last) {
  std::ranges::sort(siblings, std::greater{},
                    [&](Association each) { return std::pair{entries_[each].level, entries_[each].is_user}; });
  for (std::size_t place = 0; place < siblings.size();) {
    Entry& entry = entries_[siblings[place]];
    const bool tied = place == 0 ? tied_with_last : entries_[siblings[place - 1]].level == entry.level;
    if (entry.is_user) {
      if (!tied) rank_ = users_left_;
      entry.factor = static_cast<double>(rank_) / static_cast<double>(users_.size());
      --users_left_;
      ++place;
      continue;
    }
    std::vector<Association> pooled;
    for (; place < siblings.size() && entries_[siblings[place]].level == entry.level; ++place) {
      std::ranges::copy(entries_[siblings[place]].children, std::back_inserter(pooled));
    }
    rank_among(std::move(pooled), tied);
  }
}

}  // namespace bursar::slurm_model
