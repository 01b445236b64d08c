#pragma once

// Short phrases for people, from the API's JSON of a job. `bursar why` has the long form.

#include <string>
#include <string_view>

#include "core/units.hpp"
#include "formats/json.hpp"

namespace bursar {

Time wall_time();

bool has_ended(const JsonFields& job);

std::string name_text(const JsonFields& job);    // "sweep[3]"
std::string gpus_text(const JsonFields& job);    // "4", "2x8" on several nodes, or "2-4x8" while it has no run
std::string ending_text(const JsonFields& job);  // "exit code 3"

// What it waits for, how long it is protected, or how it ended.
std::string situation_text(const JsonFields& job, Time now);

// A typed cause in words: "owed budget" for owed_budget.
std::string spaced(std::string_view cause);

}  // namespace bursar
