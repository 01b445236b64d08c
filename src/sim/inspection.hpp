#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sim/curve.hpp"
#include "sim/simulate.hpp"

namespace bursar {

// What a schedule did to the nodes, worked out from the finished schedule alone.
struct Inspection {
  std::size_t violations = 0;  // Runs stopped while protected, GPUs given twice, runs on nodes out of service.
  std::map<std::string, std::vector<GpuSpan>> in_service;  // By cluster.
  std::vector<std::int64_t> drain_seconds;
};

Inspection inspect(const Scenario& scenario, const Schedule& schedule);

}  // namespace bursar
