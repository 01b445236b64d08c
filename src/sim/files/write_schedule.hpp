#pragma once

#include <filesystem>

#include "formats/json.hpp"
#include "sim/scores.hpp"

namespace bursar {

// Writes runs.csv, bookings.csv, scores.json and, if any job was refused, refused.csv.
void write_schedule(const std::filesystem::path& folder, const Scenario& scenario, const Schedule& schedule,
                    const Scores& scores);

// Removes what write_schedule wrote there.
void remove_schedule(const std::filesystem::path& folder);

// With the keys and the rounding of bench/audit.
json::object scores_json(const Scores& scores);
json::object percentiles_json(const Percentiles& percentiles);

}  // namespace bursar
