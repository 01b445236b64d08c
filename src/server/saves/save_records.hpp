#pragma once

#include <map>
#include <utility>
#include <vector>

#include "server/saves/run_saves.hpp"
#include "store/database.hpp"

namespace bursar {

void store_saves(Database& db, JobId job, int run, const RunSaves& saves);
std::map<int, RunSaves> saves_by_run(Database& db, JobId job);
std::vector<std::pair<JobId, int>> runs_with_pending_saves(Database& db);

}  // namespace bursar
