#pragma once

// The four measures, each building on the one before.

#include <optional>

#include "server/health/records.hpp"
#include "server/runtime/period.hpp"
#include "server/utilization/records.hpp"

namespace bursar {

// A ratio is empty where there is nothing to measure it by.
struct Measures {
  std::optional<double> availability;  // GPU time in service ÷ all GPU time.
  std::optional<double> occupancy;     // GPU time held ÷ GPU time in service.
  std::optional<double> impact;        // Funded time received, up to what each budget was owed, ÷ time owed.
  GpuUse use;                          // It has the utilization.
  RepairCounts repairs;
};

// Reads the whole period, so it belongs on a worker.
Measures take_measures(Database& db, const MeasuredPeriod& period);

}  // namespace bursar
