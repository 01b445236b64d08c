#include "server/budgets/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/naming.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMostBudgets = 10'000;

[[noreturn]] void refuse_overwriting(const Budget& budget) {
  throw Denied{Denial::conflict,
               fmt::format("{} has been changed again since; revert that first (see `bursar budget history`), or use "
                           "`bursar budget set`",
                           budget.path)};
}

template <typename Value>
void put_back(const Budget& budget, Value& now, const Value& before, const Value& after) {
  if (before == after || now == before) return;
  if (now != after) refuse_overwriting(budget);
  now = before;
}

void put_back_grants(Budget& budget, const BudgetEdit& edit) {
  auto touched = edit.before.grants;
  touched.insert(edit.after.grants.begin(), edit.after.grants.end());
  for (const auto& [cluster, unused] : touched) {
    const Grant before = edit.before.grant_on(cluster);
    const Grant after = edit.after.grant_on(cluster);
    if (before == after) continue;
    Grant now = budget.grant_on(cluster);
    put_back(budget, now.share, before.share, after.share);
    put_back(budget, now.max_gpus, before.max_gpus, after.max_gpus);
    budget.grants.erase(cluster);
    if (edit.before.grants.contains(cluster) || now != budget.grant_on(cluster)) budget.grants[cluster] = now;
  }
}

void copy_from_file(Budget& budget, const Budget& listed, const BudgetsFile& file) {
  auto grants = listed.grants;
  if (!file.has_max_gpus) {
    for (auto& [cluster, grant] : grants) grant.max_gpus = budget.grant_on(cluster).max_gpus;
  }
  budget.grants = std::move(grants);
  if (file.has_managers) budget.managers = listed.managers;
  if (file.has_members) budget.members = listed.members;
}

void rebalance_on(const std::string& cluster, const std::vector<Budget*>& siblings, const std::set<BudgetId>& kept) {
  constexpr std::int64_t kHundred = 100 * Share::kOne;
  constexpr std::int64_t kHundredthOfPercent = Share::kOne / 100;
  std::int64_t room = kHundred;
  std::int64_t total = 0;
  bool all_percentages = true;
  std::vector<Budget*> others;
  for (Budget* budget : siblings) {
    const Share share = budget->grant_on(cluster).share;
    if (share.millionths == 0) continue;
    if (kept.contains(budget->id)) {
      room -= share.percent ? share.millionths : 0;
    } else {
      others.push_back(budget);
      total += share.millionths;
      all_percentages = all_percentages && share.percent;
    }
  }
  if (room == kHundred || room < 0 || (all_percentages && total <= room)) return;
  // Each takes its part of what the earlier ones left, so that rounding loses nothing.
  for (Budget* budget : others) {
    Grant& grant = budget->grants.try_emplace(cluster, budget->grant_on(cluster)).first->second;
    std::int64_t part = scaled(room, grant.share.millionths, total);
    if (budget != others.back() && part > kHundredthOfPercent) part -= part % kHundredthOfPercent;
    total -= grant.share.millionths;
    room -= part;
    grant.share = {.millionths = part, .percent = true};
  }
}

// Checked only here, since a stored path with a control character must still load.
void check_new_path(std::string_view path) {
  if (holds_control(path)) throw InputError(fmt::format("{} holds a control character; remove it", in_quotes(path)));
}

}  // namespace

Budget* BudgetDraft::find(std::string_view path) {
  const auto found = std::ranges::find(budgets_, path, &Budget::path);
  return found == budgets_.end() || found->retired ? nullptr : &*found;
}

Budget& BudgetDraft::at(BudgetId id) {
  return budgets_.at(static_cast<std::size_t>(std::ranges::find(budgets_, id, &Budget::id) - budgets_.begin()));
}

Budget& BudgetDraft::open(const std::string& path) {
  if (const auto found = std::ranges::find(budgets_, path, &Budget::path); found != budgets_.end()) {
    if (found->retired) *found = {.id = found->id, .path = path};
    return *found;
  }
  check_new_path(path);
  if (budgets_.size() >= kMostBudgets) {
    throw InputError(fmt::format("a server holds at most {}; reuse one that exists", counted(kMostBudgets, "budget")));
  }
  const BudgetId highest = budgets_.empty() ? BudgetId{} : std::ranges::max_element(budgets_, {}, &Budget::id)->id;
  return budgets_.emplace_back(Budget{.id = BudgetId{std::to_underlying(highest) + 1}, .path = path});
}

void BudgetDraft::move(BudgetId id, const std::string& path) {
  const std::string from = at(id).path;
  if (path == from) return;
  check_new_path(path);
  if (path.empty() || path_is_within(path, from)) {
    throw InputError(fmt::format("{} cannot move to {}; give a path outside it", from, in_quotes(path)));
  }
  if (const auto taken = std::ranges::find(budgets_, path, &Budget::path); taken != budgets_.end()) {
    if (!taken->retired) throw InputError(fmt::format("{} exists already; give a new path, name included", path));
    rename_subtree(path, fmt::format("{}~{}", path, std::to_underlying(taken->id)));
  }
  rename_subtree(from, path);
}

void BudgetDraft::retire(BudgetId id) {
  const std::string top = at(id).path;
  for (Budget& budget : budgets_) budget.retired = budget.retired || path_is_within(budget.path, top);
}

void BudgetDraft::rebalance(const std::set<BudgetId>& kept) {
  std::set<std::string_view> parents;
  for (const BudgetId id : kept) parents.insert(parent_path(at(id).path));
  for (const std::string_view parent : parents) {
    std::vector<Budget*> siblings;
    std::set<std::string, std::greater<>> clusters;  // "" comes last, since the others fall back on it.
    for (Budget& budget : budgets_) {
      if (budget.retired || parent_path(budget.path) != parent) continue;
      siblings.push_back(&budget);
      for (const auto& [cluster, grant] : budget.grants) clusters.insert(cluster);
    }
    for (const std::string& cluster : clusters) rebalance_on(cluster, siblings, kept);
  }
}

void BudgetDraft::apply(const BudgetsFile& file, const std::function<bool(std::string_view)>& may_divide) {
  std::set<std::string_view> parents;
  for (const Budget& listed : file.budgets) parents.insert({listed.path, parent_path(listed.path)});
  for (const Budget& budget : budgets_) {
    const std::string_view parent = parent_path(budget.path);
    const bool kept = budget.retired || parents.contains(budget.path) || !parents.contains(parent);
    if (!kept && may_divide(parent)) retire(budget.id);
  }
  for (const Budget& listed : file.budgets) copy_from_file(open(listed.path), listed, file);
}

void BudgetDraft::undo(std::span<const BudgetEdit> edits) {
  // Parents come first, and take their children along.
  for (const auto& [before, after] : edits) {
    Budget& budget = at(after.id);
    if (before.path == after.path || budget.path == before.path) continue;
    if (budget.path != after.path) refuse_overwriting(budget);
    move(budget.id, before.path);
  }
  for (const BudgetEdit& edit : edits) {
    Budget& budget = at(edit.after.id);
    if (budget.retired && !edit.before.retired && !edit.after.retired) refuse_overwriting(budget);
    put_back(budget, budget.retired, edit.before.retired, edit.after.retired);
    if (budget.retired) continue;
    put_back_grants(budget, edit);
    put_back(budget, budget.managers, edit.before.managers, edit.after.managers);
    put_back(budget, budget.members, edit.before.members, edit.after.members);
  }
}

BudgetTree BudgetDraft::tree(const BudgetsFile* file) const {
  auto made = BudgetTree::make(budgets_, loans_);
  if (made) return std::move(*made);
  const std::string message = terminal_safe(made.error().message);
  throw InputError(file == nullptr ? message : fmt::format("{}: {}", file->where(made.error().path), message));
}

void BudgetDraft::rename_subtree(const std::string& from, const std::string& to) {
  for (Budget& budget : budgets_) {
    if (path_is_within(budget.path, from)) budget.path.replace(0, from.size(), to);
  }
}

bool is_personal(const Budget& budget) { return budget.members.size() == 1 && budget.members.front() == budget.path; }

}  // namespace bursar
