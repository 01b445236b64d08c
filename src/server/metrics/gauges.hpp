#pragma once

#include "server/metrics/exposition.hpp"

namespace bursar {

class JobContext;

// How things stand now: GPUs, nodes, jobs and budgets.
void expose_gauges(const JobContext& context, Exposition& metrics);

}  // namespace bursar
