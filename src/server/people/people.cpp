#include "server/people/people.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <ranges>
#include <utility>

#include "formats/text.hpp"
#include "os/groups.hpp"
#include "server/access/accounts.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/changes.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/draft.hpp"
#include "server/budgets/proposals.hpp"
#include "server/control/jobs.hpp"
#include "server/control/loop.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr Duration kGroupCheckPeriod = std::chrono::seconds{3};

struct GroupWatch {
  std::uint64_t revision = 0;
  std::weak_ptr<const void> looking;  // Held by a look-up, so that a slow directory service takes only one worker.
};

void follow_groups(Tasks& tasks, const Jobs& jobs, GroupWatch& watch, JobContext& context) {
  if (!context.budgets().names_groups()) return;
  if (const std::uint64_t revision = groups_revision(); std::exchange(watch.revision, revision) != revision)
    context.recheck_members();
  if (!watch.looking.expired()) return;
  const auto names = std::views::keys(jobs.counts_by_person());
  const auto people = std::make_shared<std::vector<std::string>>(names.begin(), names.end());
  watch.looking = people;
  tasks.background([people] { std::ranges::for_each(*people, refresh_groups); });
}

bool stands_alone(const BudgetTree& tree, const Budget& budget) {
  const std::size_t next = tree.place_of(budget.id) + 1;
  const auto is_party = [&](const Loan& loan) { return loan.from == budget.id || loan.to == budget.id; };
  return (next == tree.budgets().size() || !tree.is_within(tree.budgets()[next].id, budget.id)) &&
         std::ranges::none_of(tree.loans(), is_party);
}

// A budget that was opened for them goes.
BudgetTree tree_without(const BudgetState& state, const std::string& person) {
  BudgetDraft draft{state.tree};
  for (const Budget& present : state.tree.budgets()) {
    Budget& budget = draft.at(present.id);
    if (budget.retired) continue;
    if (!state.configured && budget.path == person && is_personal(budget) && stands_alone(state.tree, present)) {
      draft.retire(budget.id);
      continue;
    }
    remove_person(budget, person);
  }
  return draft.tree();
}

std::vector<std::string> rights_through_groups(const BudgetTree& tree, const std::string& person) {
  std::vector<std::string> warnings;
  for (const std::string& group : groups_that_count(tree, person)) {
    const auto names_it = [&](const Budget& budget) {
      return !budget.retired &&
             std::ranges::count(budget.members, group) + std::ranges::count(budget.managers, group) > 0;
    };
    if (const auto budget = std::ranges::find_if(tree.budgets(), names_it); budget != tree.budgets().end())
      warnings.push_back(
          fmt::format("{} is in the Unix group {}, which {} names; take them out of it", person, group, budget->path));
  }
  return warnings;
}

void cancel_jobs(Jobs& jobs, const JobContext& context, Retirement& retirement) {
  std::vector<JobId> ids = jobs.sweeps().jobs_of(retirement.person);
  if (ids.empty()) return;
  const auto running = std::ranges::count_if(ids, [&](JobId id) { return context.live_run(id) != nullptr; });
  retirement.items.push_back({"jobs", fmt::format("{}, of which {} running", counted(ids.size(), "job"), running)});
  if (retirement.dry_run) return;
  jobs.sweeps().cancel_departed(retirement.person, std::move(ids),
                                fmt::format("by {}: its owner has left", retirement.by));
}

json::array ended_items(const Retirement& retirement) {
  json::array items;
  for (const auto& [kind, text] : retirement.items)
    items.push_back(difference_in_a_line("", kind, fmt::format("{}: ends {}", retirement.person, text)));
  return items;
}

Finish retire_person(const Observers& observers, const BudgetState& state, const Request& request) {
  const std::string& person = request.parameter("name");
  if (!is_person_name(person) || person.starts_with('@') || person == kNobody)
    throw InputError(fmt::format("{} is no person's name; give a login name", in_quotes(person)));
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"reason", "dry_run", "latest_change"});
  const auto change = std::make_shared<TreeChange>(
      state.tree, tree_without(state, person),
      BudgetChange{.person = request.caller.person, .action = "retire", .reason = reason_in(fields)});
  Retirement retirement{.person = person, .by = request.caller.person, .dry_run = is_dry_run(state, fields)};
  const std::vector<std::string> warnings = rights_through_groups(state.tree, person);
  return [&observers, change, retirement, warnings](JobContext& context) mutable {
    vet_removals(context, change->entry.edits, LiveJobRule::run_free);
    observers.retire(context, retirement);
    json::array differences = differences_json(change->entry.edits);
    const json::array ended = ended_items(retirement);
    differences.insert(differences.end(), ended.begin(), ended.end());
    if (retirement.dry_run || differences.empty())
      return change_response(context, std::nullopt, std::move(differences), warnings);
    change->entry.operation = {
        .kind = "person", .text = retirement.person + ": retired", .details = ended, .final = true};
    save_default_budget(context.db(), retirement.person, std::nullopt);
    return change_response(context, adopt_tree(context, *change), std::move(differences), warnings);
  };
}

// What they had asked for by then would bring back jobs, requests or a budget that nobody has been shown.
void refuse_earlier_requests(Observers& observers) {
  const auto retired_at = std::make_shared<std::map<std::string, std::chrono::steady_clock::time_point>>();
  observers.retire.add([retired_at](JobContext& /*context*/, const Retirement& retirement) {
    if (!retirement.dry_run) (*retired_at)[retirement.person] = std::chrono::steady_clock::now();
  });
  observers.vet_caller.add([retired_at](const JobContext& /*context*/, const RequestOrigin& origin) {
    const auto retired = retired_at->find(origin.person);
    if (retired == retired_at->end() || origin.arrived > retired->second) return;
    throw Denied{Denial::forbidden, fmt::format("{} has just been retired; ask an administrator", origin.person)};
  });
}

}  // namespace

void install_people(Router& router, Tasks& tasks, Observers& observers, const ControlLoop& loop) {
  tasks.every(kGroupCheckPeriod, [&tasks, &loop, watch = std::make_shared<GroupWatch>()](JobContext& context) {
    follow_groups(tasks, loop.jobs(), *watch, context);
  });
  observers.retire.add(
      [&loop](JobContext& context, Retirement& retirement) { cancel_jobs(loop.jobs(), context, retirement); });
  refuse_earlier_requests(observers);
  router.post("/v1/people/{name}/retire", Allow::administrators,
              prepared(tasks, [&observers](const BudgetState& state, Database& /*db*/, const Request& request) {
                return retire_person(observers, state, request);
              }));
}

}  // namespace bursar
