#pragma once

#include "server/job_api/submission.hpp"

namespace bursar {

// As read_submission, for the request that made an ended job, with these changes. Each new job has the checkpoint
// folder of the one that it repeats.
Submission read_resubmission(const JobContext& context, const Observers& observers, const Caller& caller,
                             const Job& ended, const JsonFields& changes);

}  // namespace bursar
