#include "server/saves/run_saves.hpp"

#include <algorithm>
#include <utility>

namespace bursar {
namespace {

constexpr Duration kFileClockLag{20};                        // A file's time is that of the kernel's last tick.
constexpr Duration kStillWriting = std::chrono::seconds{2};  // A write this close to the kill was not the last.
constexpr Duration kClocksDiffer = std::chrono::seconds{1};  // Between a file server, a node and this machine.

bool follows_signal(Time time, const Run& run) { return run.stop && time >= run.stop->at - kFileClockLag; }

}  // namespace

bool was_interrupted(const Run& run) {
  return run.started && run.stop && run.stop->reason.cause != StopCause::cancelled;
}

void add_save(RunSaves& saves, Save save) {
  saves.known = true;
  if (!saves.last || save.at > saves.last->at) saves.last = std::move(save);
}

void conclude(RunSaves& saves, const FolderReading& reading, const Run& run, Duration grace) {
  saves.pending = false;
  const Time end = run.end.value_or(run.start);
  const bool said_so = saves.last && saves.last->file.empty() && follows_signal(saves.last->at, run);
  if (said_so) return;
  // A later write, by its next run or by anyone else, may have replaced the save.
  if (!reading.readable || (reading.newest && reading.newest->at > end + kClocksDiffer)) {
    saves.known = false;
    return;
  }
  if (!reading.newest) return;
  const bool killed = saves.stop_report ? saves.stop_report->killed : end - run.stop->at >= grace;
  saves.cut_off = killed && !saves.asked_to_requeue && follows_signal(reading.newest->at, run) &&
                  (reading.cut_off || end - reading.newest->at < std::min(kStillWriting, grace / 2));
  saves.known = true;
  if (!saves.cut_off) add_save(saves, *reading.newest);
}

std::optional<bool> saved_on_signal(const RunSaves& saves, const Run& run) {
  if (!run.end || !was_interrupted(run) || saves.pending) return std::nullopt;
  if (saves.last && follows_signal(saves.last->at, run)) return true;
  const bool unhandled = saves.stop_report && !saves.stop_report->handled;
  return saves.known || unhandled ? std::optional{false} : std::nullopt;
}

std::optional<Duration> time_to_save(const RunSaves& saves, const Run& run) {
  if (saved_on_signal(saves, run) != true) return std::nullopt;
  return std::max(Duration{}, saves.last->at - run.stop->at);
}

std::optional<Duration> work_lost(const RunSaves& saves, const Run& run) {
  if (!run.end || !was_interrupted(run) || saves.pending || !saves.known) return std::nullopt;
  if (saved_on_signal(saves, run) == true) return Duration{};
  return std::max(Duration{}, run.stop->at - (saves.last ? saves.last->at : run.start));
}

}  // namespace bursar
