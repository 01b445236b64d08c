#include "store/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "store/lists.hpp"
#include "store/reservations.hpp"
#include "store/shares.hpp"

namespace bursar {
namespace {

constexpr std::string_view kRunColumns =
    "job, number, cluster, budget, person, nodes, gpus, rate, funded, debug_lane, started_at, started, "
    "protected_until, ended_at, refunded, ending, exit_code, note, devices, stop_at, stop_cause, stop_for_job, "
    "stop_note, stopped_budget, stopped_standing, favoured_budget, favoured_standing, slots, gpu_part, "
    "reservation, stop_for_reservation, gpu_type, millicpus, role_nodes, role_gpus";

RunRecord run_in(const Row& row) {
  RunRecord run;
  std::string_view nodes;
  std::string_view devices;
  std::string_view slots;
  std::string_view role_nodes;
  std::string_view role_gpus;
  std::optional<Time> stop_at;
  std::string_view cause;
  StopReason reason;
  std::optional<BudgetId> stopped;
  Comparison standings;
  row.read(run.job, run.number, run.cluster, run.budget, run.person, nodes, run.gpus, run.rate, run.funded,
           run.debug_lane, run.start, run.started, run.protected_until, run.end, run.refunded, run.ending,
           run.exit_code, run.note, devices, stop_at, cause, reason.for_job, reason.note, stopped,
           standings.stopped_standing, standings.favoured, standings.favoured_standing, slots, run.gpu_part,
           run.reservation, reason.for_reservation, run.gpu_type, run.millicpus, role_nodes, role_gpus);
  run.slots = list_from<std::vector<int>>(slots);
  run.role_nodes = list_from(role_nodes);
  run.role_gpus = list_from<int>(role_gpus);
  run.nodes = list_from(nodes);
  run.devices = list_from<std::vector<int>>(devices);
  if (stopped) {
    standings.stopped = *stopped;
    reason.standings = standings;
  }
  if (stop_at) {
    reason.cause = enum_named<StopCause>(cause).value_or(StopCause::administrator);
    run.stop = Stop{.at = *stop_at, .reason = std::move(reason)};
  }
  return run;
}

void select_runs(Database& db, std::string_view clause, std::initializer_list<SqlValue> parameters,
                 const RunVisitor& visit) {
  db.query(fmt::format("SELECT {} FROM runs {}", kRunColumns, clause), parameters,
           [&](const Row& row) { visit(run_in(row)); });
}

}  // namespace

void save_run(Database& db, const RunRecord& run) {
  static const std::string sql = fmt::format(
      "INSERT INTO runs ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
      "?, ?, ?, ?, ?, ?, ?, ?) "
      "ON CONFLICT (job, number) DO UPDATE SET started_at = ?11, started = ?12, protected_until = ?13, "
      "ended_at = ?14, refunded = ?15, ending = ?16, exit_code = ?17, note = ?18, devices = ?19, stop_at = ?20, "
      "stop_cause = ?21, stop_for_job = ?22, stop_note = ?23, stopped_budget = ?24, stopped_standing = ?25, "
      "favoured_budget = ?26, favoured_standing = ?27, reservation = ?30, stop_for_reservation = ?31",
      kRunColumns);
  const Stop stop = run.stop.value_or(Stop{});
  const Comparison standings = stop.reason.standings.value_or(Comparison{});
  const auto if_stopped = [&](SqlValue value) { return run.stop ? value : std::nullopt; };
  const auto if_compared = [&](SqlValue value) { return stop.reason.standings ? value : std::nullopt; };
  // clang-format off
  db.execute(sql, {run.job, run.number, run.cluster, run.budget, run.person, list_text(run.nodes), run.gpus, run.rate,
                   run.funded, run.debug_lane, run.start, run.started, run.protected_until, run.end, run.refunded,
                   run.ending, run.exit_code, run.note, list_text(run.devices),
                   if_stopped(stop.at), if_stopped(name_of(stop.reason.cause)), stop.reason.for_job,
                   if_stopped(stop.reason.note), if_compared(standings.stopped), if_compared(standings.stopped_standing),
                   if_compared(standings.favoured), if_compared(standings.favoured_standing),
                   list_text(run.slots), run.gpu_part, run.reservation, stop.reason.for_reservation, run.gpu_type,
                   run.millicpus, list_text(run.role_nodes), list_text(run.role_gpus)});
  // clang-format on
}

std::vector<RunRecord> runs_of(Database& db, JobId job) {
  std::vector<RunRecord> runs;
  select_runs(db, "WHERE job = ? ORDER BY number", {job}, [&](RunRecord run) { runs.push_back(std::move(run)); });
  return runs;
}

std::vector<RunRecord> unended_runs(Database& db) {
  std::vector<RunRecord> runs;
  select_runs(db, "WHERE ended_at IS NULL", {}, [&](RunRecord run) { runs.push_back(std::move(run)); });
  std::ranges::sort(runs, {}, &RunRecord::job);
  return runs;
}

void for_each_run(Database& db, Time from, Time to, const RunVisitor& visit) {
  select_runs(db, "WHERE ended_at >= ? AND started_at < ? ORDER BY ended_at, job", {from, to}, visit);
  for (RunRecord& run : unended_runs(db)) {
    if (run.start < to) visit(std::move(run));
  }
}

void for_each_holding(Database& db, std::string_view cluster, Time from, Time to,
                      const std::function<void(const Holding&)>& visit) {
  db.query(
      "SELECT cluster, funded, gpus * gpu_part, started_at, COALESCE(ended_at, ?2) FROM runs "
      "WHERE (ended_at > ?1 OR ended_at IS NULL) AND started_at < ?2 AND started = 1",
      {from, to}, [&](const Row& row) {
        if (!cluster.empty() && row.text(0) != cluster) return;
        visit({.funded = row.get<bool>(1),
               .gpus = row.get<MilliGpus>(2),
               .from = std::max(from, row.get<Time>(3)),
               .to = std::min(to, row.get<Time>(4))});
      });
}

std::map<std::pair<std::string, BudgetId>, Charge> charges_since(Database& db, Time from, Time now) {
  std::map<std::pair<std::string, BudgetId>, Charge> charges;
  db.query(
      "SELECT cluster, budget, SUM(rate * (COALESCE(ended_at, ?2) - CASE WHEN started_at > ?1 THEN started_at "
      "ELSE ?1 END)) FROM runs WHERE (ended_at > ?1 OR ended_at IS NULL) AND started = 1 AND refunded = 0 "
      "GROUP BY cluster, budget",
      {from, now}, [&](const Row& row) { charges[{row.get<std::string>(0), row.get<BudgetId>(1)}] = row.integer(2); });
  for_each_unused(db, from, now,
                  [&](const UnusedSpan& span) { charges[{span.cluster, span.budget}] += span.charge(); });
  return charges;
}

void save_step(Database& db, const CapacityStep& step) {
  db.execute(
      "INSERT INTO capacity_steps (cluster, since, gpus, out_of_service, held_by_others, in_service) "
      "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (cluster, since) "
      "DO UPDATE SET gpus = ?3, out_of_service = ?4, held_by_others = ?5, in_service = ?6",
      {step.cluster, step.time, step.gpus, step.out_of_service, step.held_by_others, step.in_service});
}

std::vector<CapacityStep> capacity_steps(Database& db, Time from, Time to) {
  std::vector<CapacityStep> steps;
  db.query(
      "SELECT since, cluster, gpus, out_of_service, held_by_others, in_service FROM capacity_steps JOIN ("
      "  SELECT cluster, COALESCE(MAX(CASE WHEN since <= ?1 THEN since END), ?1) AS earliest "
      "  FROM capacity_steps GROUP BY cluster) AS firsts USING (cluster) "
      "WHERE since >= earliest AND since <= ?2 ORDER BY since, cluster",
      {from, to}, [&](const Row& row) {
        CapacityStep& step = steps.emplace_back();
        row.read(step.time, step.cluster, step.gpus, step.out_of_service, step.held_by_others, step.in_service);
      });
  return steps;
}

std::optional<Time> first_seen(Database& db, std::string_view cluster) {
  if (cluster.empty()) return db.scalar<Time>("SELECT MIN(since) FROM capacity_steps");
  return db.scalar<Time>("SELECT MIN(since) FROM capacity_steps WHERE cluster = ?", {cluster});
}

void save_harm(Database& db, const Harm& harm, Time keep_from) {
  db.execute("DELETE FROM harms WHERE done_at < ?", {keep_from});
  db.execute(
      "INSERT INTO harms (done_at, cluster, budget, amount) VALUES (?, ?, ?, ?) "
      "ON CONFLICT (done_at, cluster, budget) DO UPDATE SET amount = harms.amount + ?4",
      {harm.time, harm.cluster, harm.budget, harm.amount});
}

History load_history(Database& db, Time from, Time now) {
  History history{.capacity = capacity_steps(db, from, kNever), .unused = unused_steps(db, from, now)};
  load_shares(db, from, history);
  select_runs(db, "WHERE ended_at >= ? ORDER BY ended_at, job", {from},
              [&](RunRecord run) { history.runs.push_back(std::move(static_cast<Run&>(run))); });
  db.query("SELECT done_at, cluster, budget, amount FROM harms WHERE done_at >= ? ORDER BY done_at", {from},
           [&](const Row& row) {
             Harm& harm = history.harms.emplace_back();
             row.read(harm.time, harm.cluster, harm.budget, harm.amount);
           });
  return history;
}

void save_booking(Database& db, const Booking& booking) {
  db.execute(
      "INSERT INTO bookings (job, made_at, start_by, nodes, cause, cluster, slots) VALUES (?, ?, ?, ?, ?, ?, ?) "
      "ON CONFLICT (job) DO UPDATE SET made_at = ?2, start_by = ?3, nodes = ?4, cause = ?5, cluster = ?6, slots = ?7",
      {booking.job, booking.made, booking.start_by, list_text(booking.nodes), name_of(booking.cause), booking.cluster,
       list_text(booking.slots)});
}

void drop_booking(Database& db, JobId job) { db.execute("DELETE FROM bookings WHERE job = ?", {job}); }

std::vector<Booking> load_bookings(Database& db) {
  std::vector<Booking> bookings;
  const std::string_view sql =
      "SELECT job, made_at, start_by, cluster, nodes, cause, slots FROM bookings ORDER BY made_at, job";
  db.query(sql, {}, [&](const Row& row) {
    Booking& booking = bookings.emplace_back();
    std::string_view nodes;
    std::string_view cause;
    std::string_view slots;
    row.read(booking.job, booking.made, booking.start_by, booking.cluster, nodes, cause, slots);
    booking.slots = list_from<std::vector<int>>(slots);
    booking.nodes = list_from(nodes);
    booking.cause = enum_named<BookingCause>(cause).value_or(BookingCause::booked);
  });
  return bookings;
}

}  // namespace bursar
