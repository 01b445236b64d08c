#pragma once

// Each budget's part of each cluster over time. A newcomer changes the parts of all its siblings, so budgets whose
// parts are equal follow one of them, and only that leader has steps: a thousand people cost two thousand rows.

#include <map>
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

// The same as each budget's own steps, in order of time.
std::vector<ShareStep> share_steps(Database& db, Time from, Time to);

class ShareWriter {
 public:
  void save(Database& db, std::span<const ShareStep> steps);

 private:
  struct Present {
    Portion portion;
    BudgetId leader{};
    bool changed = false;
  };
  using Budgets = std::map<BudgetId, Present>;

  void load(Database& db);
  static void save_changes(Database& db, const std::string& cluster, Time time, Budgets& budgets);

  bool loaded_ = false;
  std::map<std::string, Budgets> clusters_;
};

}  // namespace bursar
