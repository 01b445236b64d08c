#include "server/budgets/budgets.hpp"

#include "formats/text.hpp"
#include "os/log.hpp"
#include "server/budgets/changes.hpp"
#include "server/budgets/loans.hpp"
#include "server/budgets/proposals.hpp"
#include "server/budgets/routes.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

void seed_budgets(Control& control, const std::filesystem::path& path) {
  if (!control.scheduler().budgets().budgets().empty()) {
    log_info("the store has budgets, so {} was not read; `bursar budget apply` changes them", path.string());
    return;
  }
  const BudgetsFile file = read_budgets_file(TextSource::open(path));
  BudgetChange change{.action = "seed", .reason = "from " + valid_utf8(file.name)};
  adopt_tree(control, tree_with_file(control, file, nullptr), change);
  set_budgets_configured(control.db(), true);
}

}  // namespace

void install_budgets(Server& server) {
  server.observers().load.add([seed = server.options().budgets](Control& control) {
    control.scheduler().set_budgets(load_budget_tree(control.db()));
    if (!seed.empty()) seed_budgets(control, seed);
    return_loans_when_due(control);
  });
  add_budget_listing_routes(server);
  add_budget_editing_routes(server);
  add_budget_history_routes(server);
  add_default_budget_routes(server);
  add_loan_routes(server);
  add_share_request_routes(server);
  add_report_routes(server);
  add_whatif_route(server);
}

}  // namespace bursar
