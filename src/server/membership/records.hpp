#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "store/database.hpp"

namespace bursar {

// From a store of any format.
std::vector<JobId> live_jobs_that_have_run(Database& db);
std::vector<std::pair<std::optional<uid_t>, gid_t>> accounts_of_live_jobs(Database& db);

}  // namespace bursar
