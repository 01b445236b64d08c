#include "server/dashboard/demand.hpp"

#include <boost/json/value_from.hpp>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "pages/gpu_series.hpp"
#include "server/dashboard/chart_period.hpp"
#include "server/server.hpp"
#include "store/ledger.hpp"

namespace bursar {
namespace {

constexpr Duration kQueueSampling = std::chrono::seconds{2};
constexpr std::int64_t kUsualPoints = 240;
constexpr std::int64_t kMostPoints = 2000;

using QueuedGpus = std::map<std::string, int>;  // By cluster, as last stored.

// The jobs table cannot tell this afterwards: it does not say how long a job was held by a dependency.
void sample_queues(Control& control, QueuedGpus& stored) {
  for (const std::string& cluster : control.scheduler().clusters()) {
    const int gpus = control.scheduler().gpu_account(cluster).queued;
    if (gpus == stored[cluster]) continue;
    control.db().execute(
        "INSERT INTO queue_steps (cluster, since, gpus) VALUES (?, ?, ?) "
        "ON CONFLICT (cluster, since) DO UPDATE SET gpus = ?3",
        {cluster, control.now(), gpus});
    stored[cluster] = gpus;
  }
}

QueuedGpus last_samples(const Control& control) {
  QueuedGpus stored;
  for (const std::string& cluster : control.scheduler().clusters()) {
    stored[cluster] =
        control.db()
            .scalar<int>("SELECT gpus FROM queue_steps WHERE cluster = ? ORDER BY since DESC LIMIT 1", {cluster})
            .value_or(0);
  }
  return stored;
}

json::value series_json(const GpuSeries& series) { return json::value_from(series.means()); }

void add_held(Database& db, const ChartPeriod& period, const SeriesSteps& steps, json::object& answer) {
  GpuSeries funded{steps};
  GpuSeries free{steps};
  db.query(
      "SELECT funded, started_at, COALESCE(ended_at, ?3), gpus FROM runs "
      "WHERE (ended_at > ?2 OR ended_at IS NULL) AND started_at < ?3 AND started = 1 AND cluster = ?1",
      {period.cluster, period.from, period.to}, [&](const Row& row) {
        (row.get<bool>(0) ? funded : free).add(row.get<Time>(1), row.get<Time>(2), row.integer(3));
      });
  answer["funded"] = series_json(funded);
  answer["free"] = series_json(free);
}

void add_queued(Database& db, const ChartPeriod& period, const SeriesSteps& steps, json::object& answer) {
  GpuSeries queued{steps};
  db.query(
      "SELECT since, gpus FROM queue_steps WHERE cluster = ?1 AND since < ?3 AND since >= "
      "COALESCE((SELECT MAX(since) FROM queue_steps WHERE cluster = ?1 AND since <= ?2), ?2) ORDER BY since",
      {period.cluster, period.from, period.to}, [&](const Row& row) { queued.set(row.get<Time>(0), row.integer(1)); });
  answer["queued"] = series_json(queued);
}

void add_capacity(Database& db, const ChartPeriod& period, const SeriesSteps& steps, json::object& answer) {
  GpuSeries in_service{steps};
  GpuSeries held_by_others{steps};
  for (const CapacityStep& step : capacity_steps(db, period.from, period.to)) {
    if (step.cluster != period.cluster) continue;
    in_service.set(step.time, step.gpus - step.out_of_service);
    held_by_others.set(step.time, step.held_by_others);
  }
  answer["in_service"] = series_json(in_service);
  answer["held_by_others"] = series_json(held_by_others);
}

json::object demand_json(Database& db, const Clock& clock, const ChartPeriod& period, std::int64_t points) {
  const auto steps = SeriesSteps::dividing(period.from, period.to, points);
  json::object answer{{"cluster", period.cluster},
                      {"from", clock.text(period.from)},
                      {"to", clock.text(period.to)},
                      {"step_seconds", json_seconds(steps.length)}};
  add_held(db, period, steps, answer);
  add_queued(db, period, steps, answer);
  add_capacity(db, period, steps, answer);
  return answer;
}

}  // namespace

void install_demand(Server& server) {
  const auto stored = std::make_shared<QueuedGpus>();
  server.observers().load.add([stored](Control& control) { *stored = last_samples(control); });
  server.every(kQueueSampling, [stored](Control& control) { sample_queues(control, *stored); });

  server.router().get("/v1/demand", Allow::readers, [&server](const Request& request, const Reply& reply) {
    const std::int64_t points = request.integer_query("points").value_or(kUsualPoints);
    if (points < 1 || points > kMostPoints) {
      throw InputError{"points is out of range; give a number from 1 to " + std::to_string(kMostPoints)};
    }
    server.read(reply, [&server, request, reply, points](const Control& control) {
      server.work(reply, [&server, reply, points, period = chart_period(control, request)](Database& db) {
        reply.json(demand_json(db, server.clock(), period, points));
      });
    });
  });
}

}  // namespace bursar
