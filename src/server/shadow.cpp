#include "server/shadow.hpp"

#include <fmt/format.h>

#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/explain/sentences.hpp"
#include "server/http/paging.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr Duration kTrialPeriod = std::chrono::seconds{2};
// An engine that does the same this soon was only waiting for its own next pass.
constexpr Duration kEngineLag = std::chrono::minutes{1};
constexpr int kDifferencesInStatus = 5;

struct Difference {
  std::int64_t id = 0;
  std::int64_t job = 0;
  int run = 0;
  std::string kind;  // start or stop.
  Time since;
  std::optional<Time> settled;
  std::string detail;
};

std::vector<Difference> select_differences(Database& db, std::string_view clause,
                                           std::initializer_list<SqlValue> parameters) {
  std::vector<Difference> found;
  db.query(fmt::format("SELECT id, job, run, kind, since, settled_at, detail FROM differences {}", clause), parameters,
           [&](const Row& row) {
             Difference& each = found.emplace_back();
             row.read(each.id, each.job, each.run, each.kind, each.since, each.settled, each.detail);
           });
  return found;
}

std::string difference_sentence(const Control& control, const Difference& difference) {
  const bool start = difference.kind == "start";
  const std::string lag = format_rough_duration(difference.settled.value_or(control.now()) - difference.since);
  const std::string instead = difference.settled ? fmt::format("really {} {} longer", start ? "waited" : "ran", lag)
                                                 : fmt::format("has {} {} since", start ? "waited" : "run", lag);
  return fmt::format("bursar would have {} job {} at {}, {}; it {}", start ? "started" : "stopped", difference.job,
                     clock_text(control, difference.since), difference.detail, instead);
}

void record_difference(Control& control, const Run& run, std::string_view kind, const std::string& detail) {
  Database& db = control.db();
  if (db.scalar<int>("SELECT 1 FROM differences WHERE job = ? AND run = ? AND kind = ?", {run.job, run.number, kind})) {
    return;
  }
  db.execute(
      "INSERT INTO differences (id, job, run, kind, since, detail) "
      "VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM differences), ?, ?, ?, ?, ?)",
      {run.job, run.number, kind, control.now(), detail});
}

// The cluster has moved on while the trial ran, so only what still differs is kept.
void record_trial(Control& control, const Plan& plan) {
  const auto record_start = [&](const Run& run) {
    const Job* job = control.live_job(run.job);
    if (job == nullptr || !job->is_waiting()) return;
    record_difference(control, {.job = run.job, .number = job->runs + 1}, "start",
                      fmt::format("on {}", fmt::join(run.nodes, ", ")));
  };
  for (const Run& run : plan.starts) record_start(run);
  for (const Booking& booking : plan.bookings) {
    if (booking.cause == BookingCause::clearing) record_start({.job = booking.job, .nodes = booking.nodes});
  }
  for (const Run& run : plan.stops) {
    const RunRecord* real = control.live_run(run.job);
    if (real == nullptr || real->number != run.number || !run.stop || !run.stop->reason.for_job) continue;
    const Job* favoured = control.live_job(*run.stop->reason.for_job);
    if (favoured == nullptr) continue;
    record_difference(control, run, "stop",
                      fmt::format("for job {} of budget {}", to_string(favoured->id()),
                                  budget_path(control, favoured->request.budget)));
  }
}

void settle_differences(Control& control, const JobEvent& event) {
  if (event.change != JobChange::launched && event.change != JobChange::run_ended && event.change != JobChange::ended) {
    return;
  }
  control.db().execute("DELETE FROM differences WHERE job = ? AND settled_at IS NULL AND since > ?",
                       {event.job.id(), control.now() - kEngineLag});
  control.db().execute("UPDATE differences SET settled_at = ?2 WHERE job = ?1 AND settled_at IS NULL",
                       {event.job.id(), control.now()});
}

// One trial at a time: `under_way` has a second owner for as long as one lasts, even if its result is dropped.
void begin_trial(Control& control, const std::shared_ptr<bool>& under_way) {
  if (under_way.use_count() > 1) return;
  Server& server = control.server();
  server.background([&server, under_way, trial = std::make_shared<Scheduler>(control.scheduler())] {
    server.post([under_way, plan = trial->pass()](Control& later) { record_trial(later, plan); });
  });
}

Response list_differences(const Control& control, const Request& request) {
  const Page page = requested_page(request);
  const std::vector<Difference> found =
      select_differences(control.db(), "WHERE id < ? ORDER BY id DESC LIMIT ?",
                         {page.integer_after().value_or(std::numeric_limits<std::int64_t>::max()), page.limit + 1});
  json::array items;
  for (const Difference& each : found) {
    if (items.size() == page.limit) return page_response(std::move(items), std::to_string(found[page.limit - 1].id));
    items.push_back(json::object{{"job", each.job},
                                 {"run", each.run},
                                 {"kind", each.kind},
                                 {"since", control.clock().text(each.since)},
                                 {"until", each.settled ? json_time(control.clock().to_wall(*each.settled)) : nullptr},
                                 {"text", difference_sentence(control, each)}});
  }
  return page_response(std::move(items), std::nullopt);
}

}  // namespace

void append_differences(std::vector<std::string>& sentences, const Control& control) {
  const Duration window = control.scheduler().settings().window;
  const auto count = [&](std::string_view kind) {
    return control.db()
        .scalar<std::size_t>("SELECT COUNT(*) FROM differences WHERE since >= ? AND kind = ?",
                             {control.now() - window, kind})
        .value_or(0);
  };
  sentences.push_back(fmt::format("in the last {}, bursar would have started {} sooner and stopped {}",
                                  format_duration(window), counted(count("start"), "run"),
                                  counted(count("stop"), "run")));
  for (const Difference& each : select_differences(control.db(), "ORDER BY id DESC LIMIT ?", {kDifferencesInStatus})) {
    sentences.push_back(difference_sentence(control, each));
  }
}

void install_shadow(Server& server) {
  server.router().get("/v1/differences", Allow::readers, server.reads(list_differences));
  if (!server.options().shadow) return;
  server.every(kTrialPeriod,
               [under_way = std::make_shared<bool>()](Control& control) { begin_trial(control, under_way); });
  server.observers().job.add(settle_differences);
  server.observers().warn.add([](const Control& control, const Job& job, std::vector<std::string>& sentences) {
    for (const Difference& each : select_differences(control.db(), "WHERE job = ? ORDER BY id", {job.id()})) {
      sentences.push_back(difference_sentence(control, each) + ".");
    }
  });
}

}  // namespace bursar
