// Which budget a job spends.

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/draft.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/records.hpp"
#include "server/budgets/rights.hpp"
#include "server/budgets/routes.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr Share kEqualShare{.millionths = Share::kOne};
constexpr std::string_view kBudgetOfLastResort = "unbudgeted";

// Empty if the tree cannot take it.
std::optional<BudgetChoice> opened_on_first_use(const BudgetTree& tree, std::string name, Share share,
                                                std::vector<std::string> members = {}) {
  std::ranges::replace(name, '/', '_');
  if (const Budget* existing = tree.find(name)) return BudgetChoice{.budget = existing->id};
  const Budget* removed = tree.find_even_retired(name);
  const BudgetId id = removed != nullptr ? removed->id : tree.next_id();
  if (holds_control(name) || !has_room_for_a_budget(tree)) return std::nullopt;
  Budget opened{.id = id,
                .path = name,
                .allocations = {{"", {.share = share}}},
                .members = std::move(members),
                .exhausted = removed != nullptr && removed->exhausted};
  return tree.takes(opened) ? std::optional{BudgetChoice{.budget = id, .to_open = std::move(opened)}} : std::nullopt;
}

template <typename Keep>
void prefer(std::vector<const Budget*>& budgets, const Keep& keep) {
  if (std::ranges::any_of(budgets, keep)) std::erase_if(budgets, std::not_fn(keep));
}

// Those that the person could mean by naming none: where they are a member rather than open to all, and only leaves.
std::vector<const Budget*> likely_budgets(const BudgetTree& tree, const std::string& person) {
  const std::vector<bool> open = budgets_open_to(tree, person);
  std::vector<const Budget*> budgets;
  for (const Budget& budget : tree.budgets()) {
    if (budget.retired || !open[tree.place_of(budget.id)]) continue;
    if (!budgets.empty() && path_is_within(budget.path, budgets.back()->path)) budgets.pop_back();
    budgets.push_back(&budget);
  }
  prefer(budgets, [&](const Budget* budget) { return !tree.may_spend("", budget->id); });
  prefer(budgets, [&](const Budget* budget) { return budget->path == person || budget->path.ends_with('/' + person); });
  return budgets;
}

void require_member(const BudgetTree& tree, const std::string& person, const Budget& budget) {
  if (is_member(tree, person, budget.id)) return;
  throw Denied{Denial::forbidden,
               fmt::format("{} is not a member of {}; ask one of its managers to add them, or name another budget",
                           terminal_safe(person), budget.path)};
}

BudgetChoice default_budget_of(const Context& context, const std::string& person) {
  const BudgetTree& tree = context.budgets();
  if (const auto chosen = load_default_budget(context.db(), person)) {
    if (!tree.find(*chosen)->retired && is_member(tree, person, *chosen)) return {.budget = *chosen};
  }
  if (!budgets_are_configured(context.db())) {
    auto own = opened_on_first_use(tree, person, kEqualShare, {person});
    if (own && (own->to_open || is_member(tree, person, own->budget))) return std::move(*own);
  }
  const std::vector<const Budget*> likely = likely_budgets(tree, person);
  if (likely.size() == 1) return {.budget = likely.front()->id};
  if (likely.empty()) {
    throw Denied{Denial::forbidden,
                 fmt::format("{} is a member of no budget; ask a manager to add them (see `bursar budget list`)",
                             terminal_safe(person))};
  }
  throw InputError(
      fmt::format("{} may spend {}; name one with --budget, or choose one with `bursar budget default PATH`",
                  terminal_safe(person), paths_in_words(likely)));
}

BudgetChoice choice_within(const BudgetTree& tree, const BudgetWish& wish) {
  const Budget& top = budget_called(tree, wish.within);
  if (wish.budget.empty()) return {.budget = top.id};
  std::vector<const Budget*> called = budgets_called(tree, wish.budget);
  if (const Budget* below = tree.find(top.path + '/' + wish.budget); below != nullptr && called.size() != 1) {
    called = {below};
  }
  prefer(called, [&](const Budget* budget) { return tree.is_within(budget->id, top.id); });
  const Budget& budget = called.size() == 1 ? *called.front() : budget_called(tree, wish.budget);
  if (tree.is_within(budget.id, top.id)) return {.budget = budget.id};
  throw Denied{Denial::forbidden,
               fmt::format("{} is outside {}, which is all that may be spent from here; name a budget inside it",
                           budget.path, top.path)};
}

BudgetChoice checked_choice(const Context& context, const BudgetWish& wish) {
  const BudgetTree& tree = context.budgets();
  if (!wish.within.empty()) return choice_within(tree, wish);
  if (wish.budget.empty()) return default_budget_of(context, wish.person);

  std::vector<const Budget*> called = budgets_called(tree, wish.budget);
  if (called.empty() && wish.budget == wish.person && !budgets_are_configured(context.db())) {
    if (auto own = opened_on_first_use(tree, wish.person, kEqualShare, {wish.person})) return std::move(*own);
  }
  if (called.empty() && wish.is_account && !wish.observed && !budgets_are_configured(context.db())) {
    return default_budget_of(context, wish.person);
  }
  prefer(called, [&](const Budget* budget) { return is_member(tree, wish.person, budget->id); });
  const Budget& budget = called.size() == 1 ? *called.front() : budget_called(tree, wish.budget);
  if (!wish.observed) require_member(tree, wish.person, budget);
  return {.budget = budget.id};
}

std::optional<BudgetChoice> choice_unless_refused(const Context& context, const BudgetWish& wish) {
  try {
    return checked_choice(context, wish);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const Denied&) {
    return std::nullopt;
  }
}

BudgetChoice choice_for_observed_job(const Context& context, const BudgetWish& wish) {
  const BudgetTree& tree = context.budgets();
  auto choice = choice_unless_refused(context, wish);
  if (!choice && !budgets_are_configured(context.db())) {
    choice = opened_on_first_use(tree, wish.budget.empty() ? wish.within : wish.budget, kEqualShare);
  }
  if (!choice) choice = choice_unless_refused(context, {.person = wish.person, .within = wish.within});
  if (!choice) choice = opened_on_first_use(tree, std::string{kBudgetOfLastResort}, Share{});
  return choice ? std::move(*choice) : checked_choice(context, wish);
}

Response default_budget_response(const Context& context, const Request& request) {
  const std::string& person = request.caller.person;
  const auto choice = choice_unless_refused(context, {.person = person});
  json::object answer{{"person", person}, {"budget", nullptr}, {"chosen", false}};
  if (choice) {
    answer["budget"] = choice->to_open ? choice->to_open->path : context.budgets().find(choice->budget)->path;
    answer["chosen"] = load_default_budget(context.db(), person) == choice->budget;
  }
  return json_response(answer);
}

Response choose_default_budget(Context& context, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"budget"});
  std::optional<BudgetId> chosen;
  if (const auto name = fields.text("budget")) {
    const BudgetTree& tree = context.budgets();
    const Budget& budget = budget_called(tree, *name);
    require_member(tree, request.caller.person, budget);
    chosen = budget.id;
  }
  save_default_budget(context.db(), request.caller.person, chosen);
  return default_budget_response(context, request);
}

}  // namespace

BudgetChoice choose_budget(const Context& context, const BudgetWish& wish) {
  return wish.observed ? choice_for_observed_job(context, wish) : checked_choice(context, wish);
}

void open_personal_budget(JobContext& context, const std::string& person, Budget budget) {
  BudgetChange entry{.made = context.now(),
                     .action = "first_use",
                     .reason = fmt::format("for a job of {}", person),
                     .edits = edits_between(context.budgets(), {&budget, 1})};
  save_budget(context.db(), budget.id, budget_text(budget));
  save_change(context.db(), entry, edits_text(entry.edits));
  context.scheduler().add_budget(std::move(budget));
}

void add_default_budget_routes(Router& router, Tasks& tasks) {
  router.get("/v1/budgets/default", Allow::people, tasks.reads(default_budget_response));
  router.put("/v1/budgets/default", Allow::people, tasks.writes(choose_default_budget));
}

}  // namespace bursar
