#include "server/budgets/naming.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/budgets_file.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "server/runtime/context.hpp"

namespace bursar {
namespace {

template <typename Matches>
std::vector<const Budget*> live_budgets_where(const BudgetTree& tree, const Matches& matches) {
  std::vector<const Budget*> found;
  for (const Budget& budget : tree.budgets()) {
    if (!budget.retired && matches(std::string_view{budget.path})) found.push_back(&budget);
  }
  return found;
}

std::string_view last_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::vector<const Budget*> budgets_called(const BudgetTree& tree, std::string_view name) {
  if (const Budget* exact = tree.find(name)) return {exact};
  const std::string tidy = tidy_budget_path(name);
  if (const Budget* exact = tree.find(tidy)) return {exact};
  auto found = live_budgets_where(tree, [&](auto path) { return last_name_of(path) == tidy; });
  if (found.empty()) found = live_budgets_where(tree, [&](auto path) { return same_ignoring_case(path, tidy); });
  if (found.empty()) {
    found = live_budgets_where(tree, [&](auto path) { return same_ignoring_case(last_name_of(path), tidy); });
  }
  return found;
}

const Budget& budget_called(const BudgetTree& tree, std::string_view name) {
  const std::vector<const Budget*> found = budgets_called(tree, name);
  if (found.size() == 1) return *found.front();
  if (!found.empty()) {
    throw InputError(fmt::format("{} could be {}; give its whole path", in_quotes(name), paths_in_words(found)));
  }
  std::vector<std::string> known;
  for (const Budget& budget : tree.budgets()) {
    if (!budget.retired) known.insert(known.end(), {budget.path, std::string{last_name_of(budget.path)}});
  }
  const std::string hint = did_you_mean(name, known);
  throw InputError(
      fmt::format("there is no budget {}{}", in_quotes(name), hint.empty() ? "; see `bursar budget list`" : hint));
}

const Budget* subtree_asked_for(const BudgetTree& tree, const Request& request) {
  const std::string name = request.query("budget").value_or("");
  if (name.empty()) return nullptr;
  const auto exact = std::ranges::find(tree.budgets(), name, &Budget::path);
  return exact == tree.budgets().end() ? &budget_called(tree, name) : &*exact;
}

bool path_is_within(std::string_view path, std::string_view ancestor) {
  return ancestor.empty() ||
         (path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '/'));
}

std::string paths_in_words(const std::vector<const Budget*>& budgets) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> paths;
  for (const Budget* budget : budgets) {
    if (paths.size() < kMostNamed) paths.push_back(budget->path);
  }
  if (budgets.size() > kMostNamed) paths.push_back(counted(budgets.size() - kMostNamed, "other"));
  if (paths.size() < 2) return fmt::to_string(fmt::join(paths, ""));
  return fmt::format("{} or {}", fmt::join(paths.begin(), paths.end() - 1, ", "), paths.back());
}

std::vector<std::string> cluster_names(const Context& context) {
  std::vector<std::string> names = context.scheduler().clusters();
  for (const auto& [name, cluster] : context.clusters()) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void require_cluster(const Context& context, std::string_view cluster) {
  if (cluster.empty()) return;
  const std::vector<std::string> names = cluster_names(context);
  if (std::ranges::find(names, cluster) != names.end()) return;
  throw InputError(fmt::format("there is no cluster {}; name one of: {}", in_quotes(cluster), fmt::join(names, ", ")));
}

}  // namespace bursar
