#include "server/job_api/records.hpp"

#include <utility>

namespace bursar {

void save_submission_key(Database& db, std::string_view person, std::string_view key, const KeyedSubmission& made,
                         Time now) {
  const std::int64_t count = std::to_underlying(made.jobs.last) - std::to_underlying(made.jobs.first) + 1;
  db.execute("INSERT INTO idempotency_keys (person, name, fingerprint, job, jobs, made_at) VALUES (?, ?, ?, ?, ?, ?)",
             {person, key, made.fingerprint, made.jobs.first, count, now});
}

std::optional<KeyedSubmission> submission_with_key(Database& db, std::string_view person, std::string_view key) {
  std::optional<KeyedSubmission> made;
  db.query("SELECT fingerprint, job, job + jobs - 1 FROM idempotency_keys WHERE person = ? AND name = ?", {person, key},
           [&](const Row& row) {
             made.emplace();
             row.read(made->fingerprint, made->jobs.first, made->jobs.last);
           });
  return made;
}

void drop_submission_keys_before(Database& db, Time time) {
  db.execute("DELETE FROM idempotency_keys WHERE made_at < ?", {time});
}

std::map<JobId, JobId> completed_resubmissions(Database& db, JobRange jobs) {
  std::map<JobId, JobId> last;
  db.query(
      "SELECT checkpoint_of, MAX(id) FROM jobs WHERE checkpoint_of BETWEEN ? AND ? AND state = 'completed' GROUP BY "
      "checkpoint_of",
      {jobs.first, jobs.last}, [&](const Row& row) { last.emplace(row.get<JobId>(0), row.get<JobId>(1)); });
  return last;
}

}  // namespace bursar
