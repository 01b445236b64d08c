#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/budget_tree.hpp"

namespace bursar {

class Context;
class JobContext;
class OperationKinds;
class Router;
class Tasks;
struct Observers;

// Its `load` observer gives the Scheduler the stored tree, seeding an empty store from `serve --budgets`.
// It is installed first, so that every other feature finds the tree there. Those whose changes stand in the history add
// their kinds to what it returns.
std::shared_ptr<OperationKinds> install_budgets(Router& router, Tasks& tasks, Observers& observers,
                                                const std::filesystem::path& seed);

struct BudgetWish {
  std::string person;
  std::string budget;  // A path or a unique last name; empty for the person's default.
  std::string within;  // If set: the only subtree that may be spent, whatever its members, and the default.
  // Slurm gives every job an account, which need not mean anything to a lab that has yet to make budgets.
  bool is_account = false;
  // The job runs whatever bursar says, as in shadow mode, so it is never refused. An unknown name becomes a new
  // budget if none are configured; otherwise the job goes to the person's default, or to one made for such jobs.
  bool observed = false;
};

struct BudgetChoice {
  BudgetId budget{};
  std::optional<Budget> to_open;  // Set if it does not exist yet.
};

// Changes nothing. Throws InputError for an unknown or ambiguous budget, and Denied for one that the person
// may not spend.
BudgetChoice choose_budget(const Context& context, const BudgetWish& wish);

// Stores the budget and gives it to the Scheduler, once the person's first job is sure to be accepted.
void open_personal_budget(JobContext& context, const std::string& person, Budget budget);

}  // namespace bursar
