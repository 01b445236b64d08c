#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/local/run/run_plan.hpp"
#include "engine/local/supervisor/plumbing.hpp"

namespace bursar {

// The environment that all ranks of a run share, if it starts now.
std::vector<std::string> run_environment(const RunPlan& plan);

// Turns a child of the supervisor into the job's command.
[[noreturn]] void become_rank(const RunPlan& plan, std::size_t rank, std::vector<std::string> environment,
                              Plumbing& plumbing);

}  // namespace bursar
