#pragma once

#include "server/http/router.hpp"

namespace bursar {

class Tasks;
struct Observers;

// POST /v1/estimates: takes the body of POST /v1/jobs and changes nothing. Answers with the likely start and the cost
// at the job's minimum runtime, at a shorter one, and free.
Handler dry_run_handler(Tasks& tasks, const Observers& observers);

}  // namespace bursar
