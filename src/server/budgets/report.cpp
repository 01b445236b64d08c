// The accounts of a period: by budget, by person, and over time.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "formats/csv_rows.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "server/budgets/accounts.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/records.hpp"
#include "server/budgets/routes.hpp"
#include "server/runtime/tasks.hpp"
#include "store/ledger.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kUsualPoints = 84;
constexpr std::int64_t kMostPoints = 1000;
constexpr double kHighestPrice = 1e9;

constexpr auto kAccountFields = std::to_array<std::pair<std::string_view, Charge BudgetTotals::*>>({
    {"allotted", &BudgetTotals::allotted},
    {"owed", &BudgetTotals::owed},
    {"received", &BudgetTotals::received},
    {"free", &BudgetTotals::free},
    {"lost", &BudgetTotals::lost},
});

struct Price {
  std::optional<double> gpu_hour;  // Of a GPU whose rate is 1.
  std::string currency;

  [[nodiscard]] std::optional<double> cost_of(const BudgetTotals& account) const {
    if (!gpu_hour) return std::nullopt;
    return rounded(static_cast<double>(account.received) / kGpuHour * *gpu_hour, 2);
  }
};

Price read_price(const YamlSection& price) {
  return {.gpu_hour = price.number("gpu_hour", 0, kHighestPrice), .currency = price.text("currency").value_or("")};
}

// What a report is about.
struct ReportScope {
  BudgetTree tree;
  std::string top;  // "" for all budgets, as for all clusters and people in the next two.
  std::string cluster;
  std::string person;
  Time from;
  Time to;

  ReportScope(const Clock& clock, const ServerSettings& settings, Database& db, const Request& request)
      : tree(load_budget_tree(db)),
        cluster(request.query("cluster").value_or("")),
        person(request.query("person").value_or("")) {
    if (const Budget* budget = subtree_asked_for(tree, request)) top = budget->path;
    const bool configured = std::ranges::count(settings.clusters, cluster, &ClusterSettings::name) > 0;
    if (!cluster.empty() && !configured && !first_seen(db, cluster)) {
      throw InputError(fmt::format("there is no cluster {}; see `bursar status`", in_quotes(cluster)));
    }

    const auto time_in = [&](std::string_view name) -> std::optional<Time> {
      const auto text = request.query(name);
      if (!text) return std::nullopt;
      return clock.from_wall(about(name, [&] { return parse_time(*text); }));
    };
    to = std::min(clock.now(), time_in("to").value_or(kNever));
    from = time_in("from").value_or(to - settings.policy.window);
    if (from >= to) throw InputError("the period must begin before it ends, and before now; give an earlier --from");
  }
};

struct ReportRow {
  std::string budget;  // One of these may be empty.
  std::string person;
  BudgetTotals account;
};

// Every budget of the scope with all that lies below it, in the tree's order. The row for "" is the whole tree's.
std::vector<ReportRow> subtree_rows(const ReportScope& scope, const Statement& statement) {
  std::map<std::string_view, BudgetTotals> sums;
  for (const auto& [id, accounts] : statement) {
    const auto theirs = accounts.people.find(scope.person);
    if (!scope.person.empty() && theirs == accounts.people.end()) continue;
    const BudgetTotals& account = scope.person.empty() ? accounts.own : theirs->second;
    for (std::string_view path = scope.tree.find(id)->path; !path.empty(); path = parent_path(path))
      sums[path] += account;
    sums[""] += account;
  }
  std::vector<ReportRow> rows;
  if (scope.top.empty()) rows.push_back({.person = scope.person, .account = sums[""]});
  for (const Budget& budget : scope.tree.budgets()) {
    if (!path_is_within(budget.path, scope.top)) continue;
    BudgetTotals account = sums[budget.path];
    const auto found = statement.find(budget.id);
    if (scope.person.empty()) account.allotted = found == statement.end() ? 0 : found->second.allotted_with_children;
    const bool of_no_interest = account == BudgetTotals{} && (budget.retired || !scope.person.empty());
    if (rows.empty() || !of_no_interest) rows.push_back({budget.path, scope.person, account});
  }
  return rows;
}

// These rows do not overlap.
std::vector<ReportRow> person_rows(const ReportScope& scope, const Statement& statement, bool for_each_budget) {
  std::map<std::pair<std::string, std::string>, BudgetTotals> sums;
  for (const auto& [id, accounts] : statement) {
    const std::string& path = scope.tree.find(id)->path;
    if (!path_is_within(path, scope.top)) continue;
    for (const auto& [person, account] : accounts.people) {
      if (scope.person.empty() || person == scope.person) sums[{for_each_budget ? path : "", person}] += account;
    }
  }
  std::vector<ReportRow> rows;
  rows.reserve(sums.size());
  for (const auto& [key, account] : sums) rows.push_back({key.first, key.second, account});
  return rows;
}

json::object account_json(const BudgetTotals& account, json::object fields = {}) {
  for (const auto& [name, field] : kAccountFields) {
    fields[fmt::format("{}_gpu_seconds", name)] = json_gpu_seconds(account.*field);
  }
  fields["maybe_lost_gpu_seconds"] = json_gpu_seconds(account.maybe_lost);
  fields["preemptions"] = account.preemptions;
  return fields;
}

json::object priced_json(const BudgetTotals& account, const Price& price, json::object fields = {}) {
  json::object all = account_json(account, std::move(fields));
  all["cost"] = json_or_null(price.cost_of(account));
  return all;
}

std::string report_csv(const std::vector<ReportRow>& rows, const Price& price) {
  std::string text = "budget,person";
  for (const auto& [name, field] : kAccountFields) text += fmt::format(",{}_gpu_hours", name);
  text += price.gpu_hour ? ",preemptions,cost,currency" : ",preemptions";
  text += ",maybe_lost_gpu_hours\n";
  for (const auto& [budget, person, account] : rows) {
    text += fmt::format("{},{}", spreadsheet_cell(budget), spreadsheet_cell(person));
    for (const auto& [name, field] : kAccountFields) {
      text += ',' + format_number(static_cast<double>(account.*field) / kGpuHour, 9);
    }
    text += fmt::format(",{}", account.preemptions);
    if (const auto cost = price.cost_of(account))
      text += fmt::format(",{:.2f},{}", *cost, spreadsheet_cell(price.currency));
    text += fmt::format(",{}\n", format_number(static_cast<double>(account.maybe_lost) / kGpuHour, 9));
  }
  return text;
}

std::string choice_in(const Request& request, std::string_view name, const std::vector<std::string_view>& choices) {
  std::string chosen = request.query(name).value_or(std::string{choices.front()});
  if (std::ranges::count(choices, chosen) > 0) return chosen;
  throw InputError(fmt::format("{} cannot be {}; choose from {}", name, in_quotes(chosen), fmt::join(choices, ", ")));
}

Response answer_report(const Clock& clock, const ServerSettings& settings, Price price, Database& db,
                       const Request& request) {
  const ReportScope scope{clock, settings, db, request};
  const std::string by = choice_in(request, "by", {"budget", "person", "both"});
  const std::string format = choice_in(request, "format", {"json", "csv"});
  if (const auto text = request.query("price")) {
    price.gpu_hour = about("price", [&] { return parse_number(*text); });
    if (price.gpu_hour < 0 || price.gpu_hour > kHighestPrice) throw InputError("price: give one from 0 to 1000000000");
  }

  const Statement statement = statement_of(db, scope.cluster, scope.from, scope.to);
  std::vector<ReportRow> rows = subtree_rows(scope, statement);
  const BudgetTotals total = rows.front().account;
  if (scope.top.empty()) rows.erase(rows.begin());
  if (by != "budget") rows = person_rows(scope, statement, by == "both");
  if (format == "csv") return text_response(report_csv(rows, price), "text/csv; charset=utf-8");

  json::array items;
  for (const auto& [budget, person, account] : rows) {
    items.push_back(priced_json(account, price, {{"budget", text_or_null(budget)}, {"person", text_or_null(person)}}));
  }
  return json_response(json::object{{"from", clock.text(scope.from)},
                                    {"to", clock.text(scope.to)},
                                    {"cluster", text_or_null(scope.cluster)},
                                    {"price_per_gpu_hour", json_or_null(price.gpu_hour)},
                                    {"currency", text_or_null(price.currency)},
                                    {"rows", std::move(items)},
                                    {"total", priced_json(total, price)}});
}

Response answer_series(const Clock& clock, const ServerSettings& settings, Database& db, const Request& request) {
  const ReportScope scope{clock, settings, db, request};
  const std::int64_t points = request.integer_query("points").value_or(kUsualPoints);
  if (points < 1 || points > kMostPoints) throw InputError(fmt::format("points must be from 1 to {}", kMostPoints));
  const Time born = first_seen(db).value_or(scope.to);
  Time time = std::max(scope.from, born);
  const Duration step =
      std::max<Duration>(std::chrono::ceil<std::chrono::seconds>((scope.to - time + Duration{points - 1}) / points),
                         std::chrono::seconds{1});
  json::array items;
  for (const Statement& statement : statements_of(db, scope.cluster, time, scope.to, step)) {
    items.push_back(account_json(subtree_rows(scope, statement).front().account, {{"time", clock.text(time)}}));
    time += step;
  }
  return json_response(
      json::object{{"to", clock.text(scope.to)}, {"step_seconds", json_seconds(step)}, {"points", std::move(items)}});
}

}  // namespace

void add_report_routes(Router& router, Tasks& tasks, Configuration& configuration,
                       const Setting<ServerSettings>& settings) {
  const auto price = configuration.section("price", read_price);
  router.get("/v1/report", Allow::readers, tasks.works([&tasks, settings, price](Database& db, const Request& request) {
    return answer_report(tasks.clock(), *settings.get(), *price.get(), db, request);
  }));
  router.get("/v1/budgets/series", Allow::readers,
             tasks.works([&tasks, settings](Database& db, const Request& request) {
               return answer_series(tasks.clock(), *settings.get(), db, request);
             }));
}

}  // namespace bursar
