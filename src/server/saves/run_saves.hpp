#pragma once

// What is known of a run's saves, and what follows from it.

#include <cstdint>
#include <optional>
#include <string>

#include "core/job.hpp"
#include "engine/events.hpp"

namespace bursar {

struct Save {
  Time at;
  std::string file;  // Empty if the job itself said so.

  bool operator==(const Save&) const = default;
};

struct RunSaves {
  bool known = false;    // bursar sees where the job saves, so a run with no save really made none.
  bool pending = false;  // The run has ended, and its folders have yet to be read.
  std::optional<Save> last;
  bool cut_off = false;  // It was still writing when it was killed, so what it wrote last does not count.
  bool asked_to_requeue = false;
  std::optional<std::uint64_t> log_bytes;  // The size of the job's log when the run ended.
  std::optional<StopReport> stop_report;

  bool operator==(const RunSaves&) const = default;
};

// The newest file that a run wrote in its checkpoint folders, or why they could not be read.
struct FolderReading {
  bool readable = true;
  std::optional<Save> newest;
  bool cut_off = false;  // That file was still open when the run was killed.
};

// It was stopped so as to run again later, or for its time limit: what it had not saved by then matters.
bool was_interrupted(const Run& run);

void add_save(RunSaves& saves, Save save);

// Takes in the reading that follows the end of an interrupted run.
void conclude(RunSaves& saves, const FolderReading& reading, const Run& run, Duration grace);

// These are empty where bursar cannot know.
std::optional<bool> saved_on_signal(const RunSaves& saves, const Run& run);
std::optional<Duration> time_to_save(const RunSaves& saves, const Run& run);
std::optional<Duration> work_lost(const RunSaves& saves, const Run& run);

}  // namespace bursar
