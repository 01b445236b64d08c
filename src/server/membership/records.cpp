#include "server/membership/records.hpp"

namespace bursar {

std::vector<JobId> live_jobs_that_have_run(Database& db) {
  std::vector<JobId> ids;
  db.query("SELECT id FROM jobs WHERE ended_at IS NULL AND runs > 0 ORDER BY id", {},
           [&](const Row& row) { ids.push_back(row.get<JobId>(0)); });
  return ids;
}

std::vector<std::pair<std::optional<uid_t>, gid_t>> accounts_of_live_jobs(Database& db) {
  std::vector<std::pair<std::optional<uid_t>, gid_t>> accounts;
  db.query("SELECT DISTINCT uid, gid FROM jobs WHERE ended_at IS NULL", {}, [&](const Row& row) {
    auto& [uid, gid] = accounts.emplace_back();
    row.read(uid, gid);
  });
  return accounts;
}

}  // namespace bursar
