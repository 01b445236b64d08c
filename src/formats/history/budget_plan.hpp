#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/budget_tree.hpp"
#include "formats/history/accounts.hpp"

namespace bursar::history {

using GpuSecondsByAccount = std::map<std::string, double, std::less<>>;

struct BudgetPlan {
  std::vector<Budget> budgets;
  std::map<std::string, std::string, std::less<>> leaf_of;  // The budget that each account's jobs spend.
  std::vector<std::string> assumptions;
};

// With no accounts given, each gets the share of GPU time that it really had.
BudgetPlan plan_budgets(const GpuSecondsByAccount& used, const std::optional<Accounts>& accounts);

}  // namespace bursar::history
