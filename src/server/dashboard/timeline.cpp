#include "server/dashboard/timeline.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "server/dashboard/chart_period.hpp"
#include "server/health/outages.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

// Three weeks of a busy 1,024 GPUs, and about 30 MB. Beyond it, the runs that ended first are left out.
constexpr std::int64_t kMostEndedRuns = 100'000;

// What only the control thread knows.
struct TimelineQuery {
  ChartPeriod period;
  BudgetTree budgets;
  json::object answer;
  std::vector<NodeOutage> planned;  // Drains that have yet to begin.
};

std::string_view path_in(const BudgetTree& budgets, BudgetId id) {
  const Budget* budget = budgets.find(id);
  return budget == nullptr ? std::string_view{} : budget->path;
}

TimelineQuery begin_timeline(const Control& control, const Request& request) {
  TimelineQuery query{.period = chart_period(control, request), .budgets = control.scheduler().budgets()};
  json::array nodes;
  for (const NodeStatus& node : control.scheduler().nodes()) {
    if (node.spec.cluster != query.period.cluster) continue;
    nodes.push_back(json::object{{"name", node.spec.name}, {"gpus", node.spec.resources.gpus}});
    if (node.drain_by && node.service == Service::up) {
      query.planned.push_back(
          {.node = node.spec.name, .from = *node.drain_by, .source = "operator", .reason = "planned"});
    }
  }
  json::array paths;
  for (const Budget& budget : query.budgets.budgets()) {
    if (!budget.retired) paths.emplace_back(budget.path);
  }
  query.answer = {{"cluster", query.period.cluster},
                  {"from", control.clock().text(query.period.from)},
                  {"to", control.clock().text(query.period.to)},
                  {"nodes", std::move(nodes)},
                  {"budgets", std::move(paths)}};
  return query;
}

// Runs and bookings both begin with these columns: job, name, person, budget, nodes, GPUs in all.
json::object stay_json(const Row& row, const BudgetTree& budgets) {
  return {{"job", row.integer(0)},
          {"name", row.text(1)},
          {"person", row.text(2)},
          {"budget", path_in(budgets, row.get<BudgetId>(3))},
          {"nodes", parse_json(row.text(4))},
          {"gpus", row.integer(5)}};
}

json::array bookings_json(Database& db, const Clock& clock, const TimelineQuery& query) {
  json::array bookings;
  const json::array& nodes = query.answer.at("nodes").as_array();
  const auto is_here = [&](const json::array& booked) {
    return !booked.empty() &&
           std::ranges::any_of(nodes, [&](const auto& node) { return node.at("name") == booked[0]; });
  };
  db.query(
      "SELECT b.job, j.name, j.person, j.budget, b.nodes, j.nodes * j.gpus, b.start_by, j.min_runtime "
      "FROM bookings b JOIN jobs j ON j.id = b.job ORDER BY b.start_by, b.job",
      {}, [&](const Row& row) {
        json::object booking = stay_json(row, query.budgets);
        booking["start_by"] = clock.text(row.get<Time>(6));
        booking["min_runtime_seconds"] = json_seconds(row.get<Duration>(7));
        if (is_here(booking.at("nodes").as_array())) bookings.push_back(std::move(booking));
      });
  return bookings;
}

json::array outages_json(Database& db, const Clock& clock, const TimelineQuery& query) {
  std::vector<NodeOutage> all = node_outages(db, query.period.cluster, query.period.from, query.period.to);
  all.insert(all.end(), query.planned.begin(), query.planned.end());
  json::array outages;
  for (const NodeOutage& outage : all) {
    outages.push_back(json::object{{"node", outage.node},
                                   {"from", clock.text(outage.from)},
                                   {"to", outage.to ? json::value(clock.text(*outage.to)) : json::value{}},
                                   {"source", outage.source},
                                   {"reason", outage.reason}});
  }
  return outages;
}

json::object timeline_run_json(const Row& row, const Clock& clock, const BudgetTree& budgets) {
  const auto time_in = [&](int column) {
    return row.is_null(column) ? json::value{} : json::value(clock.text(row.get<Time>(column)));
  };
  json::object run = stay_json(row, budgets);
  run["number"] = row.integer(6);
  run["devices"] = parse_json(row.text(7));
  run["funded"] = row.get<bool>(8);
  run["started_at"] = time_in(9);
  run["protected_until"] = time_in(10);
  run["ended_at"] = time_in(11);
  run["stop"] = row.is_null(12) ? json::value{} : json::object{{"at", time_in(12)}, {"cause", row.text(13)}};
  return run;
}

// Written a run at a time: as one JSON value, a week's runs would take several times the memory.
void append_runs(std::string& text, Database& db, const Clock& clock, const TimelineQuery& query) {
  static const std::string select =
      "SELECT r.job, j.name, r.person, r.budget, r.nodes, r.gpus, r.number, r.devices, r.funded, r.started_at, "
      "r.protected_until, r.ended_at, r.stop_at, r.stop_cause FROM runs r JOIN jobs j ON j.id = r.job "
      "WHERE r.cluster = ? AND r.started = 1 AND r.gpus > 0 AND r.started_at <= ? AND ";
  const ChartPeriod& period = query.period;
  std::string_view separator;
  const auto append = [&](const Row& row) {
    text += std::exchange(separator, ",");
    append_json(text, timeline_run_json(row, clock, query.budgets));
  };

  text += R"("runs":[)";
  db.query(select + "r.ended_at IS NULL ORDER BY r.started_at", {period.cluster, period.to}, append);
  std::int64_t ended = 0;
  db.query(select + "r.ended_at >= ? ORDER BY r.ended_at DESC LIMIT ?",
           {period.cluster, period.to, period.from, kMostEndedRuns + 1}, [&](const Row& row) {
             if (++ended <= kMostEndedRuns) append(row);
           });
  text += ended > kMostEndedRuns ? R"(],"truncated":true)" : R"(],"truncated":false)";
}

Response timeline_response(Database& db, const Clock& clock, const TimelineQuery& query) {
  json::object answer = query.answer;
  answer["bookings"] = bookings_json(db, clock, query);
  answer["outages"] = outages_json(db, clock, query);
  Response response = json_response(answer);
  response.body.replace(response.body.rfind('}'), std::string::npos, ",");
  append_runs(response.body, db, clock, query);
  response.body += "}\n";
  return response;
}

}  // namespace

void install_timeline(Server& server) {
  server.router().get("/v1/timeline", Allow::readers, [&server](const Request& request, const Reply& reply) {
    server.read(reply, [&server, request, reply](const Control& control) {
      server.work(reply, [&server, reply, query = begin_timeline(control, request)](Database& db) {
        reply.send(timeline_response(db, server.clock(), query));
      });
    });
  });
}

}  // namespace bursar
