// Setting shares and people, and applying a file.

#include "server/budgets/changes.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/proposals.hpp"
#include "server/budgets/routes.hpp"
#include "server/runtime/quota.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

// Asking for what is so already changes nothing, but is still no answer to give to someone who manages nothing.
void require_some_budget(const BudgetTree& tree, const Caller& caller, std::string_view path) {
  const BudgetRights rights{tree, caller};
  const auto managed = [&](const Budget& budget) { return !budget.retired && rights.manages(budget.path); };
  if (std::ranges::none_of(tree.budgets(), managed)) rights.require_manager(parent_path(path), "change these budgets");
}

Response answer_proposal(JobContext& context, const Request& request, const JsonFields& body, BudgetTree tree,
                         std::string action) {
  const bool dry_run = is_dry_run(context, body);
  BudgetChange change{.action = std::move(action), .reason = reason_in(body)};
  return proposal_response(context, propose_tree(context, request.caller, std::move(tree), std::move(change), dry_run));
}

Response patch_budgets(JobContext& context, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  const std::vector<JsonFields> items = fields.objects("budgets");
  require_some_budget(context.budgets(), request.caller, items.empty() ? "" : items.front().required_text("budget"));
  fields.allow_only({"budgets", "rebalance", "reason", "dry_run", "latest_change"});
  if (items.empty())
    fields.refuse("budgets", R"(is missing; give a list such as [{"budget": "vision", "share": "35%"}])");
  const BudgetTree& present = context.budgets();
  BudgetDraft draft{present};
  std::string action = edit_budgets(context, draft, fields);
  // Rights come before sums, so that nobody is told to make room for a share that is not theirs to set.
  BudgetRights{present, request.caller}.require(edits_between(present, draft.budgets()));
  return answer_proposal(context, request, fields, draft.tree(), std::move(action));
}

Response put_budgets(JobContext& context, const Request& request) {
  require_some_budget(context.budgets(), request.caller, "");
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"csv", "csv_base64", "file_name", "reason", "dry_run", "latest_change"});
  const BudgetRights rights{context.budgets(), request.caller};
  return answer_proposal(context, request, fields, tree_with_file(context, file_in(fields), &rights), "apply");
}

}  // namespace

void add_budget_editing_routes(Router& router, Tasks& tasks) {
  router.patch("/v1/budgets", Allow::managers, tasks.writes(metered(patch_budgets)));
  router.put("/v1/budgets", Allow::managers, tasks.writes(metered(put_budgets)));
}

}  // namespace bursar
