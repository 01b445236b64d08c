#pragma once

// The routes that change a live job, or all those of an array. Each changes all that it can, or refuses and changes
// nothing.

#include "server/http/response.hpp"

namespace bursar {

class JobContext;
class Jobs;

Response update_jobs(JobContext& context, Jobs& jobs, const Request& request);
Response hold_jobs(JobContext& context, Jobs& jobs, const Request& request);
Response release_jobs(JobContext& context, Jobs& jobs, const Request& request);

}  // namespace bursar
