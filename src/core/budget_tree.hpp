#pragma once

#include <cstdint>
#include <expected>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/units.hpp"

namespace bursar {

// A weight among siblings, or a percentage of the parent. Siblings with a share all use the same kind.
struct Share {
  static constexpr std::int64_t kOne = 1'000'000;

  std::int64_t millionths = 0;  // 35 and 35% are both 35 * kOne.
  bool percent = false;

  bool operator==(const Share&) const = default;
};

// What a budget is given on one cluster.
struct Allocation {
  Share share;
  std::optional<int> max_gpus;             // Held at once by the whole subtree, funded and free.
  std::optional<int> max_gpus_per_person;  // The same, by each person in it.

  bool operator==(const Allocation&) const = default;
};

struct Budget {
  BudgetId id{};
  std::string path;
  std::map<std::string, Allocation, std::less<>> allocations;  // By cluster; "" stands for every cluster not named.
  std::vector<std::string> managers;                           // These two name people, and groups as in "@vision".
  std::vector<std::string> members;
  std::string cost_centre;  // Empty for its parent's.
  bool retired = false;     // Has no share and takes no jobs, but what it used still counts against its parents.
  bool exhausted = false;   // Its grant is spent, so its jobs and those of the budgets below it run as free.

  [[nodiscard]] Allocation allocation_on(std::string_view cluster) const;
  bool operator==(const Budget&) const = default;
};

// Part of one cluster, moved from one budget to another on top of their shares.
// A lender whose share has since shrunk lends what it still has.
struct Loan {
  BudgetId from{};
  BudgetId to{};
  std::string cluster;  // "" for every cluster.
  Fraction amount = 0;

  bool operator==(const Loan&) const = default;
};

struct BudgetFault {
  std::string path;  // The budget to look at, so that a file's reader can name the line.
  std::string message;
};

// A budget's part of a whole cluster.
struct Portion {
  Fraction whole = 0;  // With its children.
  Fraction own = 0;    // For the jobs that name it: all of a leaf's, and what a parent's percentages leave over.

  bool operator==(const Portion&) const = default;
};

// As a budget's only member, it closes the budget to all.
inline constexpr std::string_view kNobody = "nobody";

// A checked tree, which is cheap to copy. To change more than one budget, edit a copy of budgets() and make another.
class BudgetTree {
 public:
  using Groups = std::span<const std::string>;  // Those that a person is in, each with its @.

  BudgetTree();

  // Refuses bad paths, duplicates, missing parents, mixed kinds of share and percentages over 100.
  static std::expected<BudgetTree, BudgetFault> make(std::vector<Budget> budgets, std::vector<Loan> loans = {});
  [[nodiscard]] std::expected<BudgetTree, BudgetFault> with_loans(std::vector<Loan> loans) const;
  [[nodiscard]] std::expected<BudgetTree, BudgetFault> with(Budget budget) const;  // Added, or in its id's place.
  // The same, in place: whether it can, and doing it. A new weight at the top is checked against no other budget.
  [[nodiscard]] bool takes(const Budget& budget) const { return is_new_weight(budget) || with(budget).has_value(); }
  void put(Budget budget);

  // Parents before their children, siblings by name. Retired budgets are included.
  [[nodiscard]] const std::vector<Budget>& budgets() const { return shape_->budgets; }
  [[nodiscard]] const std::vector<Loan>& loans() const { return loans_; }

  [[nodiscard]] BudgetId next_id() const;
  [[nodiscard]] std::size_t place_of(BudgetId id) const;  // In budgets(). Throws std::out_of_range.
  [[nodiscard]] const Budget* find(BudgetId id) const;
  [[nodiscard]] const Budget* find(std::string_view path) const;  // Never a retired one.
  [[nodiscard]] const Budget* find_even_retired(std::string_view path) const;
  [[nodiscard]] const Budget* parent_of(BudgetId id) const;            // Null at the top.
  [[nodiscard]] bool is_within(BudgetId id, BudgetId ancestor) const;  // True for the ancestor itself.

  // What each of loans() moves now, which is never more than its lender has.
  [[nodiscard]] std::vector<Fraction> lent(std::string_view cluster) const;
  // In the order of budgets(), loans included.
  [[nodiscard]] std::vector<Portion> portions(std::string_view cluster) const;

  // A budget with no members inherits its parent's; with none above, anyone may spend it.
  [[nodiscard]] bool may_spend(std::string_view person, BudgetId id, Groups groups = {}) const;
  // True for a manager of this budget or of one above it.
  [[nodiscard]] bool manages(std::string_view person, BudgetId id, Groups groups = {}) const;
  [[nodiscard]] bool names_groups() const { return shape_->names_groups; }

  [[nodiscard]] std::string_view cost_centre_of(BudgetId id) const;  // Its own, or the nearest above; or "".

 private:
  static constexpr std::size_t kTop = SIZE_MAX;

  struct Shape {
    std::vector<Budget> budgets;
    std::vector<std::size_t> parents;
    std::vector<std::pair<BudgetId, std::size_t>> by_id;  // Sorted.
    bool names_groups = false;
    bool has_percent_at_top = false;

    [[nodiscard]] std::optional<BudgetFault> link();
    void note_traits(const Budget& budget);
  };

  static std::expected<BudgetTree, BudgetFault> of_sorted(std::vector<Budget> budgets, std::vector<Loan> loans);
  [[nodiscard]] bool is_new_weight(const Budget& budget) const;
  [[nodiscard]] std::optional<BudgetFault> check_shares(std::string_view cluster) const;
  [[nodiscard]] std::vector<Portion> unlent_portions(std::string_view cluster) const;
  Fraction apply(const Loan& loan, std::string_view cluster, std::span<Portion> portions) const;
  void resize(std::size_t index, Fraction change, std::span<Portion> portions) const;

  std::shared_ptr<Shape> shape_;  // Never changed while it is shared.
  std::vector<Loan> loans_;
};

// Whether a list of managers or members has the person, or one of their groups.
bool names_person(const std::vector<std::string>& names, std::string_view person, BudgetTree::Groups groups = {});

// "language/pretrain" for "language/pretrain/ana"; "" at the top.
std::string_view parent_path(std::string_view path);

}  // namespace bursar
