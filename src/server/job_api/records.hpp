#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/jobs/job_records.hpp"
#include "store/database.hpp"

namespace bursar {

// What a submission with an Idempotency-Key made.
struct KeyedSubmission {
  std::string fingerprint;  // Of its body.
  JobRange jobs;
};

void save_submission_key(Database& db, std::string_view person, std::string_view key, const KeyedSubmission& made,
                         Time now);
std::optional<KeyedSubmission> submission_with_key(Database& db, std::string_view person, std::string_view key);
void drop_submission_keys_before(Database& db, Time time);

// By the job whose checkpoint folder it had, the last resubmission of one of these that completed.
std::map<JobId, JobId> completed_resubmissions(Database& db, JobRange jobs);

}  // namespace bursar
