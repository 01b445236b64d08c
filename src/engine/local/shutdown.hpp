#pragma once

#include <cstddef>
#include <filesystem>

namespace bursar {

// Stops every run of this state folder as a preemption would, and returns how many once all have ended. Their jobs are
// queued again by the next server.
std::size_t stop_runs_for_shutdown(const std::filesystem::path& state_folder);

}  // namespace bursar
