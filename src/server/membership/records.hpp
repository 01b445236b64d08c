#pragma once

#include <vector>

#include "core/units.hpp"
#include "store/database.hpp"

namespace bursar {

// From a store of any format.
std::vector<JobId> live_jobs_that_have_run(Database& db);

}  // namespace bursar
