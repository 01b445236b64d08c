#pragma once

// Each budget's part of each cluster over time. A newcomer changes the parts of all its siblings, so budgets whose
// parts are equal follow one of them, and only that leader has steps: a thousand people cost two thousand rows.

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/plan.hpp"
#include "store/database.hpp"

namespace bursar {

using ClusterAndBudget = std::pair<std::string, BudgetId>;

// A time for which a budget had the same portion as `source`, which may be itself.
struct ShareSpan {
  BudgetId source{};
  Time from;
  Time to = kNever;
};

// All that bears on a period: what happened inside it, and what was in force when it began. In order of time.
struct ShareHistory {
  std::map<ClusterAndBudget, std::vector<ShareStep>> steps;  // Of the sources.
  std::map<ClusterAndBudget, std::vector<ShareSpan>> spans;  // Of every budget.
};

ShareHistory share_history(Database& db, Time from, Time to);

// The same from `from` on, as a new Scheduler takes it.
void load_shares(Database& db, Time from, History& history);

class ShareWriter {
 public:
  void save(Database& db, std::span<const ShareStep> steps);

 private:
  struct Present {
    Portion portion;  // A follower's may be out of date.
    BudgetId leader{};
    bool changed = false;
  };

  struct ClusterShares {
    std::map<BudgetId, Present> budgets;
    std::set<BudgetId> leaders;
  };

  void load(Database& db);
  static void save_newcomer(Database& db, const ShareStep& step, ClusterShares& shares);
  static void save_changes(Database& db, std::span<const ShareStep> steps, ClusterShares& shares);

  bool loaded_ = false;
  std::map<std::string, ClusterShares> clusters_;
};

}  // namespace bursar
