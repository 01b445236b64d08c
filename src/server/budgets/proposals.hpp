#pragma once

// The changes that a request's body asks for, as the tree that they would make.

#include <set>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "server/budgets/draft.hpp"
#include "server/budgets/rights.hpp"

namespace bursar {

class Context;

// Each item of `budgets`, then `rebalance`, which spares the shares that they set and those in `kept`.
// Returns what to call the change: set, move or remove.
std::string edit_budgets(const Context& context, BudgetDraft& draft, const JsonFields& body,
                         std::set<BudgetId> kept = {});

// On one cluster, or with "" wherever the budget has a share.
void set_share(Budget& budget, const std::string& cluster, Share share);

// The tree after the file in `csv` is applied.
BudgetTree tree_with_file(const Context& context, const BudgetsFile& file, const BudgetRights* rights);
BudgetsFile file_in(const JsonFields& body);

std::string reason_in(const JsonFields& body, bool required = false);

}  // namespace bursar
