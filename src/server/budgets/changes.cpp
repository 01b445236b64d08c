#include "server/budgets/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <ranges>

#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/draft.hpp"
#include "server/budgets/grant_records.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/operations.hpp"
#include "server/budgets/outlook.hpp"
#include "server/budgets/rights.hpp"
#include "server/runtime/context.hpp"
#include "store/reservations.hpp"

namespace bursar {
namespace {

// What stands in the way of removing each budget.
struct BudgetTies {
  explicit BudgetTies(const JobContext& context) {
    for (const LoanRecord& loan : load_loans(context.db())) {
      loans.try_emplace(loan.from, loan.change);
      loans.try_emplace(loan.to, loan.change);
    }
    for (const ReservationRecord& each : reservations_after(context.db(), context.now())) {
      reservations.try_emplace(each.terms.budget, each.name);
    }
    for (const auto& [id, job] : context.live_jobs()) ++jobs[job.request.budget];
  }

  std::map<BudgetId, std::int64_t> loans;  // The change that made one.
  std::map<BudgetId, std::string> reservations;
  std::map<BudgetId, std::size_t> jobs;
};

void vet_removal(bool jobs_may_stay, const BudgetTies& ties, const Budget& budget, std::vector<std::string>& warnings) {
  if (const auto loan = ties.loans.find(budget.id); loan != ties.loans.end()) {
    throw Denied{Denial::conflict, fmt::format("{} is part of a loan; end that first with `bursar budget revert {}`",
                                               budget.path, loan->second)};
  }
  if (const auto reserved = ties.reservations.find(budget.id); reserved != ties.reservations.end()) {
    throw Denied{Denial::conflict,
                 fmt::format("{0} pays for reservation {1}; end that first with `bursar unreserve {1}`", budget.path,
                             reserved->second)};
  }
  if (!ties.jobs.contains(budget.id)) return;
  const std::size_t jobs = ties.jobs.at(budget.id);
  if (jobs_may_stay || is_personal(budget)) {
    warnings.push_back(fmt::format("{} has {}, whose next runs will be free", budget.path, counted(jobs, "live job")));
    return;
  }
  throw Denied{Denial::conflict,
               fmt::format("{} cannot be removed while it has {}; set its share to 0 until they end, or rename it "
                           "with `bursar budget move`",
                           budget.path, counted(jobs, "live job"))};
}

bool adds_a_budget(const BudgetEdit& edit) { return edit.before.retired && !edit.after.retired; }

bool may_change_members(const BudgetEdit& edit) {
  const auto& [before, after] = edit;
  return before.members != after.members || before.path != after.path || before.retired != after.retired;
}

// Other commands take a last name for the whole path, so whoever adds a namesake may not have meant to.
void warn_of_namesakes(const BudgetNames& present, const BudgetEdit& edit, std::vector<std::string>& warnings) {
  const std::vector<const Budget*> namesakes = present.called(edit.after.path);
  if (namesakes.empty()) return;
  warnings.push_back(fmt::format("{} is a new budget; if you meant {}, revert this and give that whole path",
                                 edit.after.path, paths_in_words(namesakes)));
}

// A warning for each person whose queued jobs the tree would hold.
std::vector<std::string> jobs_left_behind(const JobContext& context, const BudgetTree& proposed) {
  std::map<std::pair<BudgetId, std::string_view>, std::size_t> queued;
  for (const Job& job : std::views::values(context.live_jobs())) {
    if (job.state == JobState::queued && !job.by_namespace && !context.shadow(job.cluster))
      ++queued[{job.request.budget, job.request.person}];
  }
  std::vector<std::string> warnings;
  for (const auto& [key, jobs] : queued) {
    const Budget* budget = context.budgets().find(key.first) == nullptr ? nullptr : proposed.find(key.first);
    const std::string person{key.second};
    if (budget == nullptr || budget->retired || is_member(proposed, person, budget->id) ||
        !is_member(context.budgets(), person, budget->id))
      continue;
    warnings.push_back(fmt::format("this holds {} of {} in {}; `bursar cancel` ends them", counted(jobs, "queued job"),
                                   person, budget->path));
  }
  return warnings;
}

// The first budget that someone makes ends those that open on first use. Undoing that, or removing all, brings them
// back.
void follow_configuration(Database& db, const TreeChange& change) {
  const BudgetChange& entry = change.entry;
  const std::int64_t configured_by = configuring_change(db);
  const auto is_left_over = [&](const Budget& budget) {
    return budget.retired || (entry.reverts == configured_by && is_personal(budget));
  };
  if (std::ranges::all_of(change.tree.budgets(), is_left_over)) {
    set_configuring_change(db, 0);
    return;
  }
  const auto configures = [&](const BudgetEdit& edit) {
    return adds_a_budget(edit) && !(entry.reverts && is_personal(edit.after));
  };
  if (configured_by == 0 && (entry.action == "apply" || std::ranges::any_of(entry.edits, configures)))
    set_configuring_change(db, entry.id);
}

// A budget takes its runs along, which would rewrite what the grant has spent.
void refuse_moves_across_grants(Database& db, const BudgetTree& present, const TreeChange& change) {
  const auto moves = [](const BudgetEdit& edit) { return !edit.before.retired && edit.before.path != edit.after.path; };
  if (std::ranges::none_of(change.entry.edits, moves)) return;
  for (const Grant& grant : load_grants(db)) {
    if (grant.stage == GrantStage::ended) continue;
    for (const auto& [before, after] : change.entry.edits | std::views::filter(moves)) {
      if (present.is_within(after.id, grant.budget) == change.tree.is_within(after.id, grant.budget)) continue;
      const std::string& funded = present.find(grant.budget)->path;
      throw Denied{Denial::conflict,
                   fmt::format("{0} cannot move into or out of {1}, whose grant counts its runs; wait for the grant's "
                               "end, or take it away with `bursar budget grant {1} --remove`",
                               before.path, funded)};
    }
  }
}

// The lowest budget whose managers may make all of the plan, if there is one.
std::optional<BudgetId> authority_over(const BudgetTree& tree, const BudgetPlan& plan) {
  if (plan.loan) return plan.loan->from;
  std::optional<std::string_view> common;
  for (const BudgetEdit& edit : plan.edits) {
    const std::string_view path = changes_only_members(edit) ? edit.after.path : parent_path(edit.after.path);
    if (!common) common = path;
    while (!path_is_within(path, *common)) common = parent_path(*common);
  }
  while (!common->empty() && tree.find(*common) == nullptr) common = parent_path(*common);
  return common->empty() ? std::nullopt : std::optional{tree.find(*common)->id};
}

struct SubtreeSize {
  std::size_t budgets = 0;
  std::size_t with_removed = 0;
  std::size_t names = 0;
};

std::map<std::string_view, SubtreeSize> top_level_sizes(const BudgetTree& tree) {
  std::map<std::string_view, SubtreeSize> sizes;
  for (const Budget& budget : tree.budgets()) {
    SubtreeSize& size = sizes[std::string_view{budget.path}.substr(0, budget.path.find('/'))];
    size.budgets += budget.retired ? 0 : 1;
    size.with_removed += 1;
    size.names += budget.managers.size() + budget.members.size();
  }
  return sizes;
}

// No one team's managers can use up what the server holds. Removed budgets keep their history, so they are bounded too.
void check_managers_growth(const BudgetTree& present, const BudgetTree& proposed) {
  auto before = top_level_sizes(present);
  for (const auto& entry : top_level_sizes(proposed)) {
    const auto check = [&](std::size_t SubtreeSize::* part, std::size_t most, std::string_view what) {
      if (entry.second.*part <= std::max(most, before[entry.first].*part)) return;
      throw Denied{Denial::forbidden, fmt::format("only an administrator may give {} more than {} {}; ask one",
                                                  entry.first, with_thousands(static_cast<long long>(most)), what)};
    };
    check(&SubtreeSize::budgets, kMostBudgets / 2, "budgets");
    check(&SubtreeSize::with_removed, 2 * kMostBudgets, "budgets with its removed ones");
    check(&SubtreeSize::names, kMostNamesInBudgets / 2, "names of managers and members");
  }
}

}  // namespace

TreeChange::TreeChange(const BudgetTree& present, BudgetTree proposed, BudgetChange made, std::optional<BudgetId> only)
    : tree{std::move(proposed)}, entry{std::move(made)} {
  const std::span<const Budget> candidates = only ? std::span{tree.find(*only), 1} : std::span{tree.budgets()};
  for (const Budget& budget : candidates) {
    const Budget* stored = present.find(budget.id);
    if (stored != nullptr && *stored == budget) continue;
    budget_rows.emplace_back(budget.id, budget_text(budget));
    std::ranges::move(edits_between(present, {&budget, 1}), std::back_inserter(entry.edits));
  }
  edits_row = edits_text(entry.edits);
}

std::int64_t adopt_tree(JobContext& context, TreeChange& change) {
  Database& db = context.db();
  BudgetChange& entry = change.entry;
  entry.made = context.now();
  for (const auto& [id, text] : change.budget_rows) save_budget(db, id, text);
  save_change(db, entry, change.edits_row);
  if (entry.reverts) mark_reverted(db, *entry.reverts, entry.id);

  follow_configuration(db, change);
  context.scheduler().set_budgets(change.tree);
  if (std::ranges::any_of(entry.edits, may_change_members)) context.recheck_members();
  return entry.id;
}

std::vector<std::string> vet_removals(const JobContext& context, std::span<const BudgetEdit> edits, LiveJobRule rule) {
  const auto removes = [](const BudgetEdit& edit) { return edit.after.retired; };
  std::vector<std::string> warnings;
  if (std::ranges::none_of(edits, removes)) return warnings;
  const BudgetTies ties{context};
  // People who started before there were budgets must not stand in the way of the first ones.
  const bool jobs_may_stay = rule == LiveJobRule::run_free || !budgets_are_configured(context.db());
  for (const BudgetEdit& edit : edits | std::views::filter(removes))
    vet_removal(jobs_may_stay, ties, edit.before, warnings);
  return warnings;
}

void require_rights(const BudgetTree& present, const Caller& caller, std::span<const BudgetEdit> edits,
                    const BudgetTree& proposed) {
  BudgetRights{present, caller}.require(edits);
  if (!caller.administrator) check_managers_growth(present, proposed);
}

void Proposal::change(BudgetTree tree, BudgetChange entry) {
  entry.person = caller_.person;
  TreeChange change{state_.tree, std::move(tree), std::move(entry)};
  const std::vector<BudgetEdit>& edits = change.entry.edits;
  require_rights(state_.tree, caller_, edits, change.tree);
  const std::size_t shown = differences_.size();
  for (const BudgetEdit& edit : edits) show(differences_json({&edit, 1}));
  if (differences_.size() == shown && !change.entry.operation) return;

  std::optional<BudgetNames> names;
  for (const BudgetEdit& edit : edits) {
    if (change.entry.action == "set" && adds_a_budget(edit))
      warn_of_namesakes(names ? *names : names.emplace(state_.tree), edit, warnings_);
  }
  change_ = std::move(change);
}

void Proposal::end_change_at(Time due) {
  if (!change_) return;
  std::vector<BudgetEdit> undone = change_->entry.edits;
  for (auto& [before, after] : undone) std::swap(before, after);
  plan({.due = due,
        .reason = change_->entry.reason,
        .edits = change_->entry.edits,
        .ends_change = state_.latest_change + 1},
       fmt::format("from {}, as before:", state_.clock->text(due)), differences_json(undone));
}

void Proposal::plan(BudgetPlan plan, std::string text, json::array details) {
  plan.person = caller_.person;
  plan.administrator = caller_.administrator;
  Operation operation{.kind = "plan",
                      .budget = authority_over(state_.tree, plan),
                      .text = std::move(text),
                      .details = std::move(details)};
  show(operation_differences(state_.tree, operation));
  plans_.push_back({std::move(plan), std::move(operation)});
}

void Proposal::show(const json::array& differences) {
  for (const json::value& difference : differences) {
    if (!differences_.empty()) differences_ += ',';
    append_json(differences_, difference);
  }
}

std::vector<BudgetPlan> Proposal::pending_plans(Database& db) const {
  std::vector<BudgetPlan> all = load_plans(db, *state_.clock, PlanState::pending);
  if (change_ && change_->entry.reverts) {
    std::erase_if(all, [&](const BudgetPlan& plan) {
      return plan.ends_change && change_in_force(db, *plan.ends_change) == change_->entry.reverts;
    });
  }
  for (const Planned& own : plans_)
    all.insert(std::ranges::upper_bound(all, own.plan.due, {}, &BudgetPlan::due), own.plan);
  return all;
}

void Proposal::seal(Database& db) {
  if (is_empty()) return;
  if (change_) refuse_moves_across_grants(db, state_.tree, *change_);
  const std::vector<BudgetPlan> plans = pending_plans(db);
  if (!plans_.empty()) require_room_for_plans(plans, caller_);
  for (const auto& [plan, problem] : outlook(state_, db, tree(), load_loans(db), plans).misfits) {
    if (plan->id == 0) throw InputError(problem);
    if (plan->problem.empty()) warnings_.push_back(misfit_sentence(*state_.clock, *plan, problem));
  }
}

std::optional<std::int64_t> Proposal::accept(JobContext& context, bool dry_run) {
  if (change_) {
    const std::vector<BudgetEdit>& edits = change_->entry.edits;
    warn(vet_removals(context, edits, LiveJobRule::refuse));
    if (std::ranges::any_of(edits, may_change_members)) warn(jobs_left_behind(context, change_->tree));
  }
  if (dry_run) return std::nullopt;
  if (change_) first_change_ = adopt_tree(context, *change_);
  for (auto& [plan, operation] : plans_) {
    plan.change = latest_change(context.db()) + 1;
    add_plan(context.db(), context.clock(), plan);
    operation.data = {{"plan", plan.id}, {"made", true}};
    record_operation(context, caller_, "plan", plan.reason, std::move(operation));
    if (!first_change_) first_change_ = plan.change;
  }
  return first_change_;
}

Response Proposal::response(const Context& context) const {
  json::array plans;
  for (const Planned& each : plans_) {
    plans.push_back(json::object{{"at", context.clock().text(each.plan.due)},
                                 {"change", first_change_ ? json::value(each.plan.change) : json::value{}}});
  }
  Response response = json_response(json::object{{"change", json_or_null(first_change_)},
                                                 {"plans", std::move(plans)},
                                                 {"warnings", json_strings(warnings_)},
                                                 {"latest_change", latest_change(context.db())}});
  response.body.insert(response.body.rfind('}'), R"(,"differences":[)" + differences_ + ']');
  return response;
}

Finish Proposal::finish(Database& db, bool dry_run) && {
  seal(db);
  return [proposal = std::make_shared<Proposal>(std::move(*this)), dry_run](JobContext& context) {
    proposal->accept(context, dry_run);
    return proposal->response(context);
  };
}

bool is_dry_run(const BudgetState& state, const JsonFields& body) {
  const auto seen = body.integer("latest_change");
  if (seen && *seen != state.latest_change) {
    throw Denied{Denial::conflict, "someone changed the budgets meanwhile; look at the difference again"};
  }
  return body.flag("dry_run").value_or(false);
}

Response change_response(const Context& context, std::optional<std::int64_t> change, json::array differences,
                         const std::vector<std::string>& warnings) {
  return json_response(json::object{{"change", json_or_null(change)},
                                    {"plans", json::array{}},
                                    {"warnings", json_strings(warnings)},
                                    {"latest_change", latest_change(context.db())},
                                    {"differences", std::move(differences)}});
}

}  // namespace bursar
