#pragma once

#include "server/metrics/exposition.hpp"

namespace bursar {

class Control;

// How things stand now: GPUs, nodes, jobs and budgets.
void expose_gauges(const Control& control, Exposition& metrics);

}  // namespace bursar
