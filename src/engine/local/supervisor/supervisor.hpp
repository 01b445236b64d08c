#pragma once

#include "engine/local/run/run_plan.hpp"
#include "os/fd.hpp"

namespace bursar {

// Starts a run, and returns when every process of it is gone and its end is in the journal. It needs no server.
void supervise(const RunPlan& plan);

}  // namespace bursar
