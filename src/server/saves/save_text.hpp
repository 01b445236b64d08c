#pragma once

#include <optional>
#include <string>

#include "server/saves/run_saves.hpp"

namespace bursar {

// What a run's stop cost, or when a live run last saved: "It saved 5s after the signal, and lost no work."
// Empty for a run of which there is nothing to say.
std::string save_sentence(const RunSaves& saves, const Run& run, Duration grace, Time now);

// What its owner should change, if the run was interrupted with no sign of a save.
std::optional<std::string> save_advice(const RunSaves& saves, const Run& run, Duration grace);

}  // namespace bursar
