#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "server/budgets/plan_records.hpp"
#include "server/budgets/preparing.hpp"
#include "server/budgets/records.hpp"
#include "server/http/caller.hpp"
#include "server/http/response.hpp"

namespace bursar {

// A tree that is to take the present one's place, with the rows that will store it. Any thread may make one.
struct TreeChange {
  // Fills in the entry's edits. With `only`, no other budget differs.
  TreeChange(const BudgetTree& present, BudgetTree proposed, BudgetChange made, std::optional<BudgetId> only = {});

  BudgetTree tree;
  BudgetChange entry;
  std::vector<std::pair<BudgetId, std::string>> budget_rows;
  std::string edits_row;
};

// The one way in which shares and people change, but for a budget that opens on first use: the tree is stored, entered
// in the history, and given to the Scheduler. Returns the entry's id.
std::int64_t adopt_tree(JobContext& context, TreeChange& change);

// What a plan does on its day to a budget with live jobs: it goes, and their next runs are free.
enum class LiveJobRule : std::uint8_t { refuse, run_free };

// Throws Denied if a budget cannot be removed now. Returns what its remover should know.
std::vector<std::string> vet_removals(const JobContext& context, std::span<const BudgetEdit> edits, LiveJobRule rule);

// Throws Denied unless the caller may make the edits, which give `proposed`.
void require_rights(const BudgetTree& present, const Caller& caller, std::span<const BudgetEdit> edits,
                    const BudgetTree& proposed);

// All that one request would change, now and later. It is worked out on any thread, and accepted on the control thread.
class Proposal {
 public:
  Proposal(BudgetState state, Caller caller) : state_{std::move(state)}, caller_{std::move(caller)} {}

  // Throws unless the caller may make this tree of the present one. Does nothing if nothing differs.
  void change(BudgetTree tree, BudgetChange entry);
  void end_change_at(Time due);  // The change then undoes itself.
  // The caller's rights have been checked. `text` says what is planned, and `details` are its differences.
  void plan(BudgetPlan plan, std::string text, json::array details);
  void warn(const std::vector<std::string>& more) { warnings_.insert(warnings_.end(), more.begin(), more.end()); }

  [[nodiscard]] const BudgetTree& tree() const { return change_ ? change_->tree : state_.tree; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  [[nodiscard]] bool is_empty() const { return !change_ && plans_.empty(); }
  [[nodiscard]] std::vector<BudgetPlan> pending_plans(Database& db) const;  // With its own, in order.

  // The last step before accept: warns of each plan that would no longer fit.
  void seal(Database& db);

  // Throws if it cannot be made now. Makes it, unless this is a dry run. Returns the id of its first change.
  std::optional<std::int64_t> accept(JobContext& context, bool dry_run);
  // {change, plans, differences, warnings, latest_change}
  [[nodiscard]] Response response(const Context& context) const;

  // All three, for a route that has nothing to add.
  [[nodiscard]] Finish finish(Database& db, bool dry_run) &&;

 private:
  struct Planned {
    BudgetPlan plan;
    Operation operation;
  };

  void show(const json::array& differences);

  BudgetState state_;
  Caller caller_;
  std::optional<TreeChange> change_;
  std::vector<Planned> plans_;
  std::string differences_;  // The items of a JSON array, written here so that the control thread need not.
  std::vector<std::string> warnings_;
  std::optional<std::int64_t> first_change_;
};

// Whether the request only asks what it would change. A caller who has shown that to someone hands back its
// `latest_change`, and this throws if there has been another since.
bool is_dry_run(const BudgetState& state, const JsonFields& body);

// The answer of a Proposal, for what is none.
Response change_response(const Context& context, std::optional<std::int64_t> change, json::array differences,
                         const std::vector<std::string>& warnings = {});

}  // namespace bursar
