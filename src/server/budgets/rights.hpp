#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/budget_tree.hpp"
#include "server/budgets/records.hpp"
#include "server/http/caller.hpp"

namespace bursar {

// What one caller may change. A budget's managers choose its members, lend its share and divide what lies below it.
// Its share, limit, name and managers belong to those who manage its parent; at the top, to the administrators.
class BudgetRights {
 public:
  BudgetRights(const BudgetTree& tree, const Caller& caller) : tree_(&tree), caller_(&caller) {}

  // A path that does not exist yet is managed by those who manage its nearest ancestor.
  [[nodiscard]] bool manages(std::string_view path) const;

  // Why the edits are not the caller's to make, if they are not.
  [[nodiscard]] std::optional<std::string> objection(std::span<const BudgetEdit> edits) const;

  // These throw Denied.
  void require(std::span<const BudgetEdit> edits) const;
  void require_manager(std::string_view path, std::string_view deed) const;

 private:
  [[nodiscard]] bool is_manager_of(const Budget* budget) const;
  [[nodiscard]] const Budget* nearest(std::string_view path) const;
  [[nodiscard]] std::string refusal(std::string_view path, std::string_view deed) const;

  const BudgetTree* tree_;
  const Caller* caller_;
  mutable std::map<BudgetId, bool> managed_;  // Since one change may ask about each of thousands of children.
};

}  // namespace bursar
