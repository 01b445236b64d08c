#include "server/budgets/changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/draft.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/rights.hpp"
#include "server/runtime/context.hpp"

namespace bursar {
namespace {

void vet_removal(const JobContext& context, const Budget& budget, std::vector<std::string>& warnings) {
  for (const LoanRecord& loan : load_loans(context.db())) {
    if (loan.from != budget.id && loan.to != budget.id) continue;
    throw Denied{Denial::conflict, fmt::format("{} is part of a loan; end that first with `bursar budget revert {}`",
                                               budget.path, loan.change)};
  }
  const auto jobs = static_cast<std::size_t>(std::ranges::count_if(
      context.live_jobs(), [&](const auto& entry) { return entry.second.request.budget == budget.id; }));
  if (jobs == 0) return;
  // People who started before there were budgets must not stand in the way of the first ones.
  if (is_personal(budget) || !budgets_are_configured(context.db())) {
    warnings.push_back(fmt::format("{} has {}, whose next runs will be free", budget.path, counted(jobs, "live job")));
    return;
  }
  throw Denied{Denial::conflict,
               fmt::format("{} cannot be removed while it has {}; set its share to 0 until they end, or rename it "
                           "with `bursar budget move`",
                           budget.path, counted(jobs, "live job"))};
}

bool adds_a_budget(const BudgetEdit& edit) { return edit.before.retired && !edit.after.retired; }

// Other commands take a last name for the whole path, so whoever adds a namesake may not have meant to.
void warn_of_namesakes(const BudgetTree& present, const BudgetEdit& edit, std::vector<std::string>& warnings) {
  const std::vector<const Budget*> namesakes = budgets_called(present, edit.after.path);
  if (!adds_a_budget(edit) || namesakes.empty()) return;
  warnings.push_back(fmt::format("{} is a new budget; if you meant {}, revert this and give that whole path",
                                 edit.after.path, paths_in_words(namesakes)));
}

// Throws unless the caller may make the edits. Returns what they should know if they do.
std::vector<std::string> vet_edits(const JobContext& context, const Caller& caller, std::span<const BudgetEdit> edits,
                                   std::string_view action) {
  const BudgetTree& present = context.budgets();
  BudgetRights{present, caller}.require(edits);
  std::vector<std::string> warnings;
  for (const BudgetEdit& edit : edits) {
    if (edit.after.retired) vet_removal(context, edit.before, warnings);
    if (action == "set") warn_of_namesakes(present, edit, warnings);
  }
  return warnings;
}

}  // namespace

void adopt_tree(Context& context, BudgetTree tree, BudgetChange& change) {
  const BudgetTree& present = context.budgets();
  change.made = context.now();
  change.edits = edits_between(present, tree.budgets());
  for (const Budget& budget : tree.budgets()) {
    const Budget* stored = present.find(budget.id);
    if (stored == nullptr || *stored != budget) save_budget(context.db(), budget);
  }
  save_change(context.db(), change);
  if (std::ranges::all_of(tree.budgets(), &Budget::retired)) set_budgets_configured(context.db(), false);
  context.scheduler().set_budgets(std::move(tree));
}

json::object propose_tree(JobContext& context, const Caller& caller, BudgetTree tree, BudgetChange change,
                          bool dry_run) {
  const std::vector<BudgetEdit> edits = edits_between(context.budgets(), tree.budgets());
  const std::vector<std::string> warnings = vet_edits(context, caller, edits, change.action);
  json::object answer{
      {"change", nullptr}, {"differences", differences_json(edits)}, {"warnings", json_strings(warnings)}};
  if (dry_run || answer.at("differences").as_array().empty()) return answer;

  if (change.action == "apply" || std::ranges::any_of(edits, adds_a_budget)) set_budgets_configured(context.db(), true);
  change.person = caller.person;
  adopt_tree(context, std::move(tree), change);
  answer["change"] = change.id;
  return answer;
}

}  // namespace bursar
