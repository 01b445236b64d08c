#include "server/membership/records.hpp"

namespace bursar {

std::vector<JobId> live_jobs_that_have_run(Database& db) {
  std::vector<JobId> ids;
  db.query("SELECT id FROM jobs WHERE ended_at IS NULL AND runs > 0 ORDER BY id", {},
           [&](const Row& row) { ids.push_back(row.get<JobId>(0)); });
  return ids;
}

}  // namespace bursar
