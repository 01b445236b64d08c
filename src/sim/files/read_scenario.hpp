#pragma once

#include <filesystem>

#include "sim/scenario.hpp"

namespace bursar {

// Reads nodes.csv, budgets.csv, jobs.csv and, if there is one, faults.csv, each in its file's order. Every time comes
// out in whole seconds. Where the files give dates, the scenario starts on the hour in which the first one falls.
Scenario read_scenario(const std::filesystem::path& folder);

}  // namespace bursar
