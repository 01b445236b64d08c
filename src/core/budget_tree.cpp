#include "core/budget_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <set>
#include <stdexcept>

namespace bursar {
namespace {

constexpr std::size_t kLongestPath = 255;
constexpr std::size_t kDeepestPath = 16;
constexpr std::int64_t kHundredPercent = 100 * Share::kOne;
constexpr std::int64_t kLargestShare = 1'000'000'000 * Share::kOne;

std::optional<std::string> path_fault(std::string_view path) {
  if (path.empty()) return "a budget needs a name, such as language/pretrain";
  if (path.size() > kLongestPath) return fmt::format("a budget's path may have at most {} bytes", kLongestPath);
  if (std::ranges::any_of(path, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; })) {
    return "a budget's path cannot hold control characters; remove them";
  }
  std::size_t depth = 0;
  for (std::size_t begin = 0; begin <= path.size(); ++depth) {
    const std::size_t end = std::min(path.find('/', begin), path.size());
    const std::string_view name = path.substr(begin, end - begin);
    if (name.empty() || name == "." || name == ".." || name.front() == ' ' || name.back() == ' ') {
      return fmt::format("'{}' is not a budget's path; write names between single slashes, as in language/pretrain",
                         path);
    }
    begin = end + 1;
  }
  if (depth > kDeepestPath) return fmt::format("'{}' is more than {} levels deep; flatten it", path, kDeepestPath);
  return std::nullopt;
}

// Sorts '/' before every other character, which keeps each subtree in one piece.
bool in_tree_order(std::string_view left, std::string_view right) {
  const auto [on_left, on_right] = std::ranges::mismatch(left, right);
  if (on_left == left.end() || on_right == right.end()) return on_right != right.end();
  const auto rank = [](unsigned char letter) { return letter == '/' ? -1 : int{letter}; };
  return rank(*on_left) < rank(*on_right);
}

Share share_of(const Budget& budget, std::string_view cluster) {
  return budget.retired ? Share{} : budget.allocation_on(cluster).share;
}

bool is_group(const std::string& name) { return name.starts_with('@'); }

}  // namespace

bool names_person(const std::vector<std::string>& names, std::string_view person, BudgetTree::Groups groups) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return is_group(name) ? std::ranges::find(groups, name) != groups.end() : name == person && name != kNobody;
  });
}

std::string_view parent_path(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view{} : path.substr(0, slash);
}

Allocation Budget::allocation_on(std::string_view cluster) const {
  auto found = allocations.find(cluster);
  if (found == allocations.end()) found = allocations.find("");
  return found == allocations.end() ? Allocation{} : found->second;
}

BudgetTree::BudgetTree() : shape_{std::make_shared<Shape>()} {}

std::expected<BudgetTree, BudgetFault> BudgetTree::make(std::vector<Budget> budgets, std::vector<Loan> loans) {
  for (const Budget& budget : budgets) {
    if (auto fault = path_fault(budget.path)) return std::unexpected(BudgetFault{budget.path, std::move(*fault)});
  }
  if (!std::ranges::is_sorted(budgets, in_tree_order, &Budget::path))
    std::ranges::sort(budgets, in_tree_order, &Budget::path);
  return of_sorted(std::move(budgets), std::move(loans));
}

std::expected<BudgetTree, BudgetFault> BudgetTree::with(Budget budget) const {
  if (auto fault = path_fault(budget.path)) return std::unexpected(BudgetFault{budget.path, std::move(*fault)});
  const auto place = std::ranges::lower_bound(budgets(), budget.path, in_tree_order, &Budget::path);
  const auto stays = [id = budget.id](const Budget& other) { return other.id != id; };
  std::vector<Budget> all;
  all.reserve(budgets().size() + 1);
  std::copy_if(budgets().begin(), place, std::back_inserter(all), stays);
  all.push_back(std::move(budget));
  std::copy_if(place, budgets().end(), std::back_inserter(all), stays);
  return of_sorted(std::move(all), loans_);
}

bool BudgetTree::is_new_weight(const Budget& budget) const {
  const auto is_weight = [](const auto& entry) {
    const Share share = entry.second.share;
    return entry.second == Allocation{.share = share} && !share.percent && share.millionths >= 0 &&
           share.millionths <= kLargestShare;
  };
  return budget.id >= next_id() && !shape_->has_percent_at_top && !path_fault(budget.path) &&
         parent_path(budget.path).empty() && find_even_retired(budget.path) == nullptr &&
         std::ranges::all_of(budget.allocations, is_weight);
}

void BudgetTree::put(Budget budget) {
  if (!is_new_weight(budget)) {
    *this = with(std::move(budget)).value();
    return;
  }
  if (shape_.use_count() > 1) shape_ = std::make_shared<Shape>(*shape_);
  std::atomic_thread_fence(std::memory_order_acquire);  // Another thread may only just have let go of it.
  Shape& shape = *shape_;
  const auto before = std::ranges::lower_bound(shape.budgets, budget.path, in_tree_order, &Budget::path);
  const auto place = static_cast<std::size_t>(before - shape.budgets.begin());
  for (std::size_t& parent : shape.parents) parent += parent != kTop && parent >= place ? 1 : 0;
  for (auto& [id, index] : shape.by_id) index += index >= place ? 1 : 0;
  shape.parents.insert(shape.parents.begin() + static_cast<std::ptrdiff_t>(place), kTop);
  shape.by_id.emplace_back(budget.id, place);
  shape.note_traits(budget);
  shape.budgets.insert(before, std::move(budget));
}

std::expected<BudgetTree, BudgetFault> BudgetTree::of_sorted(std::vector<Budget> budgets, std::vector<Loan> loans) {
  Shape shape{.budgets = std::move(budgets)};
  if (auto fault = shape.link()) return std::unexpected(std::move(*fault));
  BudgetTree tree;
  tree.shape_ = std::make_shared<Shape>(std::move(shape));

  std::set<std::string_view> clusters;
  for (const Budget& budget : tree.budgets()) {
    for (const auto& [cluster, allocation] : budget.allocations) clusters.insert(cluster);
  }
  for (const std::string_view cluster : clusters) {
    if (auto fault = tree.check_shares(cluster)) return std::unexpected(std::move(*fault));
  }
  return tree.with_loans(std::move(loans));
}

std::expected<BudgetTree, BudgetFault> BudgetTree::with_loans(std::vector<Loan> loans) const {
  BudgetTree tree = *this;
  tree.loans_ = std::move(loans);
  for (const Loan& loan : tree.loans_) {
    const Budget* lender = tree.find(loan.from);
    if (lender == nullptr || tree.find(loan.to) == nullptr || loan.amount < 0) {
      return std::unexpected(BudgetFault{"", "a loan needs two budgets that exist, and an amount of 0 or more"});
    }
    if (tree.is_within(loan.from, loan.to) || tree.is_within(loan.to, loan.from)) {
      return std::unexpected(BudgetFault{
          lender->path,
          fmt::format("{} cannot lend to itself or along its own path; change the shares instead", lender->path)});
    }
  }
  return tree;
}

std::optional<BudgetFault> BudgetTree::Shape::link() {
  const auto listed_twice = [](const Budget& budget) {
    return BudgetFault{budget.path, fmt::format("budget {} is listed twice; keep one", budget.path)};
  };
  parents.reserve(budgets.size());
  by_id.reserve(budgets.size());
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    const Budget& budget = budgets[index];
    if (index > 0 && budgets[index - 1].path == budget.path) return listed_twice(budget);
    // In tree order, the parent is the budget before or one above that.
    const std::string_view above = parent_path(budget.path);
    std::size_t parent = index == 0 || above.empty() ? kTop : index - 1;
    while (parent != kTop && budgets[parent].path != above) parent = parents[parent];
    if (!above.empty() && (parent == kTop || (budgets[parent].retired && !budget.retired))) {
      return BudgetFault{budget.path, fmt::format("budget {} has no parent; add {} first", budget.path, above)};
    }
    parents.push_back(parent);
    by_id.emplace_back(budget.id, index);
    note_traits(budget);
  }
  std::ranges::sort(by_id);
  const auto twin = std::ranges::adjacent_find(by_id, {}, &std::pair<BudgetId, std::size_t>::first);
  if (twin != by_id.end()) return listed_twice(budgets[std::next(twin)->second]);
  return std::nullopt;
}

void BudgetTree::Shape::note_traits(const Budget& budget) {
  const auto is_percent = [](const auto& entry) { return entry.second.share.percent; };
  names_groups =
      names_groups || std::ranges::any_of(budget.managers, is_group) || std::ranges::any_of(budget.members, is_group);
  if (!budget.retired && parent_path(budget.path).empty() && std::ranges::any_of(budget.allocations, is_percent))
    has_percent_at_top = true;
}

std::optional<BudgetFault> BudgetTree::check_shares(std::string_view cluster) const {
  struct Siblings {
    const Budget* first = nullptr;
    std::int64_t percent = 0;
  };
  const std::string where = cluster.empty() ? "" : fmt::format(" on cluster {}", cluster);
  std::map<std::size_t, Siblings> by_parent;
  for (std::size_t index = 0; index < budgets().size(); ++index) {
    const Budget& budget = budgets()[index];
    const auto fault = [&](std::string message) { return BudgetFault{budget.path, std::move(message)}; };
    const Share share = share_of(budget, cluster);
    if (share.millionths < 0 || share.millionths > kLargestShare) {
      return fault(fmt::format("the share of {}{} must be between 0 and 1000000000", budget.path, where));
    }
    const Allocation allocation = budget.allocation_on(cluster);
    if (allocation.max_gpus.value_or(0) < 0 || allocation.max_gpus_per_person.value_or(0) < 0) {
      return fault(fmt::format("max_gpus of {}{} is negative; give 0 or more", budget.path, where));
    }
    if (share.millionths == 0) continue;

    Siblings& siblings = by_parent[shape_->parents[index]];
    if (siblings.first == nullptr) siblings.first = &budget;
    if (share_of(*siblings.first, cluster).percent != share.percent) {
      return fault(fmt::format("{} and {} mix a percentage and a weight{}; give all siblings the same kind of share",
                               siblings.first->path, budget.path, where));
    }
    siblings.percent += share.percent ? share.millionths : 0;
    if (siblings.percent > kHundredPercent) {
      return fault(fmt::format("{} takes its siblings' total to {:g}%{}; lower a share so that they total at most 100%",
                               budget.path, static_cast<double>(siblings.percent) / Share::kOne, where));
    }
  }
  return std::nullopt;
}

BudgetId BudgetTree::next_id() const {
  return BudgetId{shape_->by_id.empty() ? 1 : std::to_underlying(shape_->by_id.back().first) + 1};
}

std::size_t BudgetTree::place_of(BudgetId id) const {
  const Budget* budget = find(id);
  if (budget == nullptr) throw std::out_of_range{"no such budget"};
  return static_cast<std::size_t>(budget - budgets().data());
}

const Budget* BudgetTree::find(BudgetId id) const {
  const auto& by_id = shape_->by_id;
  // A server numbers its budgets from 1 with no gaps, and then there is nothing to search for.
  const auto guess = static_cast<std::size_t>(std::to_underlying(id)) - 1;
  if (guess < by_id.size() && by_id[guess].first == id) return &budgets()[by_id[guess].second];
  const auto found = std::ranges::lower_bound(by_id, id, {}, &std::pair<BudgetId, std::size_t>::first);
  return found == by_id.end() || found->first != id ? nullptr : &budgets()[found->second];
}

const Budget* BudgetTree::find(std::string_view path) const {
  const Budget* found = find_even_retired(path);
  return found == nullptr || found->retired ? nullptr : found;
}

const Budget* BudgetTree::find_even_retired(std::string_view path) const {
  const auto found = std::ranges::lower_bound(budgets(), path, in_tree_order, &Budget::path);
  return found == budgets().end() || found->path != path ? nullptr : &*found;
}

const Budget* BudgetTree::parent_of(BudgetId id) const {
  const std::size_t parent = shape_->parents[place_of(id)];
  return parent == kTop ? nullptr : &budgets()[parent];
}

bool BudgetTree::is_within(BudgetId id, BudgetId ancestor) const {
  for (const Budget* budget = find(id); budget != nullptr; budget = parent_of(budget->id)) {
    if (budget->id == ancestor) return true;
  }
  return false;
}

bool BudgetTree::may_spend(std::string_view person, BudgetId id, Groups groups) const {
  for (const Budget* budget = find(id); budget != nullptr; budget = parent_of(budget->id)) {
    if (!budget->members.empty()) return names_person(budget->members, person, groups);
  }
  return true;
}

bool BudgetTree::manages(std::string_view person, BudgetId id, Groups groups) const {
  for (const Budget* budget = find(id); budget != nullptr; budget = parent_of(budget->id)) {
    if (names_person(budget->managers, person, groups)) return true;
  }
  return false;
}

std::string_view BudgetTree::cost_centre_of(BudgetId id) const {
  for (const Budget* budget = find(id); budget != nullptr; budget = parent_of(budget->id)) {
    if (!budget->cost_centre.empty()) return budget->cost_centre;
  }
  return {};
}

std::vector<Portion> BudgetTree::portions(std::string_view cluster) const {
  std::vector<Portion> portions = unlent_portions(cluster);
  for (const Loan& loan : loans_) apply(loan, cluster, portions);
  return portions;
}

std::vector<Fraction> BudgetTree::lent(std::string_view cluster) const {
  std::vector<Portion> portions = unlent_portions(cluster);
  std::vector<Fraction> amounts;
  amounts.reserve(loans_.size());
  for (const Loan& loan : loans_) amounts.push_back(apply(loan, cluster, portions));
  return amounts;
}

std::vector<Portion> BudgetTree::unlent_portions(std::string_view cluster) const {
  std::map<std::size_t, Wide> weights;  // By parent.
  for (std::size_t index = 0; index < budgets().size(); ++index) {
    weights[shape_->parents[index]] += share_of(budgets()[index], cluster).millionths;
  }
  std::vector<Portion> portions(budgets().size());
  for (std::size_t index = 0; index < budgets().size(); ++index) {
    const Share share = share_of(budgets()[index], cluster);
    if (share.millionths == 0) continue;
    const std::size_t parent = shape_->parents[index];
    const Wide available = parent == kTop ? kWhole : portions[parent].whole;
    const auto part =
        static_cast<Fraction>(available * share.millionths / (share.percent ? Wide{kHundredPercent} : weights[parent]));
    portions[index] = {.whole = part, .own = part};
    // Weights leave the parent nothing, not even what rounding drops.
    if (parent != kTop) portions[parent].own = share.percent ? portions[parent].own - part : 0;
  }
  // Percentages that total 100 leave only rounding.
  for (const auto& [parent, total] : weights) {
    if (parent != kTop && total == kHundredPercent) portions[parent].own = 0;
  }
  return portions;
}

Fraction BudgetTree::apply(const Loan& loan, std::string_view cluster, std::span<Portion> portions) const {
  const std::size_t lender = place_of(loan.from);
  const std::size_t borrower = place_of(loan.to);
  if (budgets()[borrower].retired || (!loan.cluster.empty() && loan.cluster != cluster)) return 0;
  const Fraction amount = std::min(loan.amount, portions[lender].whole);
  resize(lender, -amount, portions);
  resize(borrower, amount, portions);
  return amount;
}

// The budget's subtree keeps its proportions, and the budgets above it carry the change.
void BudgetTree::resize(std::size_t index, Fraction change, std::span<Portion> portions) const {
  const Fraction before = portions[index].whole;
  if (before == 0) {
    portions[index] = {.whole = change, .own = change};
  } else {
    for (std::size_t below = index; below < budgets().size() && is_within(budgets()[below].id, budgets()[index].id);
         ++below) {
      portions[below] = {.whole = scaled(portions[below].whole, before + change, before),
                         .own = scaled(portions[below].own, before + change, before)};
    }
  }
  for (std::size_t above = shape_->parents[index]; above != kTop; above = shape_->parents[above])
    portions[above].whole += change;
}

}  // namespace bursar
