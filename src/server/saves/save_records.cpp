#include "server/saves/save_records.hpp"

#include <string_view>

#include "store/lists.hpp"

namespace bursar {

void store_saves(Database& db, JobId job, int run, const RunSaves& saves) {
  const Save last = saves.last.value_or(Save{});
  const StopReport report = saves.stop_report.value_or(StopReport{});
  db.execute("DELETE FROM run_saves WHERE job = ? AND run = ?", {job, run});
  db.execute(
      "INSERT INTO run_saves (job, run, known, pending, saved_at, file, cut_off, asked_to_requeue, log_bytes, signal, "
      "signalled, spared, other_signals, handled, killed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {job, run, saves.known, saves.pending, saves.last ? SqlValue{last.at} : std::nullopt, last.file, saves.cut_off,
       saves.asked_to_requeue, saves.log_bytes, saves.stop_report ? SqlValue{report.signal} : std::nullopt,
       list_text(report.signalled), list_text(report.spared), list_text(report.other_signals), report.handled,
       report.killed});
}

std::map<int, RunSaves> saves_by_run(Database& db, JobId job) {
  std::map<int, RunSaves> found;
  db.query(
      "SELECT run, known, pending, saved_at, file, cut_off, asked_to_requeue, log_bytes, signal, signalled, spared, "
      "other_signals, handled, killed FROM run_saves WHERE job = ?",
      {job}, [&](const Row& row) {
        int run = 0;
        RunSaves saves;
        std::optional<Time> saved_at;
        std::string file;
        StopReport report;
        std::string_view signalled;
        std::string_view spared;
        std::string_view other_signals;
        row.read(run, saves.known, saves.pending, saved_at, file, saves.cut_off, saves.asked_to_requeue,
                 saves.log_bytes, report.signal, signalled, spared, other_signals, report.handled, report.killed);
        if (saved_at) saves.last = Save{.at = *saved_at, .file = std::move(file)};
        report.signalled = list_from(signalled);
        report.spared = list_from(spared);
        report.other_signals = list_from<int>(other_signals);
        if (report.signal != 0) saves.stop_report = std::move(report);
        found.emplace(run, std::move(saves));
      });
  return found;
}

std::vector<std::pair<JobId, int>> runs_with_pending_saves(Database& db) {
  std::vector<std::pair<JobId, int>> runs;
  db.query("SELECT job, run FROM run_saves WHERE pending = 1", {},
           [&](const Row& row) { runs.emplace_back(row.get<JobId>(0), row.get<int>(1)); });
  return runs;
}

}  // namespace bursar
