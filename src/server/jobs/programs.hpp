#pragma once

#include "engine/orders.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

// The program as this job runs it.
Program program_for(const Job& job, Program submitted);

}  // namespace bursar
