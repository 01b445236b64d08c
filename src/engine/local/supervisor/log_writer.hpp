#pragma once

#include "engine/local/run/run_plan.hpp"
#include "engine/local/supervisor/plumbing.hpp"

namespace bursar {

// Turns a child of the supervisor into the log writer, which makes the job's files, writes down what it prints and
// hosts its terminal. It runs as the job's owner: so nothing of theirs is opened with more rights, and a file that
// blocks cannot keep the supervisor from ending the grace.
[[noreturn]] void become_log_writer(const RunPlan& plan, Plumbing& plumbing);

}  // namespace bursar
