#include "server/saves/save_text.hpp"

#include <fmt/format.h>

#include "formats/durations.hpp"
#include "formats/quantities.hpp"

namespace bursar {
namespace {

std::string loss_phrase(Duration lost, const Run& run) {
  const double gpu_seconds = std::chrono::duration<double>{lost}.count() * run.gpus;
  return fmt::format("{} of work ({} GPU-hours)", format_rough_duration(lost), format_gpu_hours(gpu_seconds));
}

std::string live_sentence(const RunSaves& saves, Time now) {
  if (saves.last) return fmt::format("It last saved {} ago.", format_rough_duration(now - saves.last->at));
  return saves.known ? "It has not saved in this run."
                     : "bursar has seen no save, and cannot know if it saves elsewhere.";
}

}  // namespace

std::string save_sentence(const RunSaves& saves, const Run& run, Duration grace, Time now) {
  if (!run.end) return run.started ? live_sentence(saves, now) : "";
  if (!was_interrupted(run)) return "";
  if (saves.pending) return "bursar is looking at what it saved.";
  if (const auto took = time_to_save(saves, run)) {
    return fmt::format("It saved {} after the signal, of {} of grace, and lost no work.", format_rough_duration(*took),
                       format_duration(grace));
  }
  const auto lost = work_lost(saves, run);
  if (!lost) {
    return fmt::format("bursar saw no save, and cannot know if it saved elsewhere: up to {} may be lost.",
                       loss_phrase(run.stop->at - run.start, run));
  }
  return fmt::format("It {}, and lost {} since {}.",
                     saves.cut_off ? "was killed while it was still saving" : "did not save on the signal",
                     loss_phrase(*lost, run), saves.last ? "its last save" : "its start");
}

std::optional<std::string> save_advice(const RunSaves& saves, const Run& run, Duration grace) {
  if (!run.end || !was_interrupted(run) || saves.pending || saved_on_signal(saves, run) == true) return std::nullopt;
  if (saves.asked_to_requeue && saves.last) return std::nullopt;  // It saved, and then asked for the stop.
  const StopReport report = saves.stop_report.value_or(StopReport{.handled = true});
  const std::string signal = saves.stop_report ? format_signal(report.signal) : "its stop signal";
  if (saves.cut_off || (report.handled && report.killed && !saves.asked_to_requeue && report.other_signals.empty())) {
    return fmt::format("It was killed when its {} of grace ended. If it was saving, give it a longer --grace.",
                       format_duration(grace));
  }
  if (!report.other_signals.empty() && !saves.asked_to_requeue) {
    return fmt::format("It got {0}, but has a handler for {1}: if that is what makes it save, give --signal {1}.",
                       signal, format_signal(report.other_signals.front()));
  }
  if (!report.handled) {
    return fmt::format("None of its processes has a handler for {}: add one that saves and exits.", signal);
  }
  if (saves.known) return fmt::format("Make it save on {}, or give --signal the one that it saves on.", signal);
  return "If it does save, name that folder with --checkpoint-dir, or call `bursar saved` after each save. If not, "
         "make it save on its stop signal.";
}

}  // namespace bursar
