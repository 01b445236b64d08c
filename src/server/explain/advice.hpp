#pragma once

// What would start a waiting job sooner. A change is advised only if a forecast with it says so.

#include <optional>
#include <string>
#include <vector>

#include "sim/forecast.hpp"

namespace bursar {

// A change to a job, or to the budgets.
struct Remedy {
  std::string words;  // To follow "To start it sooner, ".
  JobRequest job;
  std::optional<BudgetTree> budgets;
};

// The changes worth trying, those that its owner gives up least for first.
std::vector<Remedy> remedies_for(const Scheduler& scheduler, JobId job, const WaitExplanation& facts);

// Runs a forecast for each, so it belongs on a worker.
std::vector<std::string> advice_sentences(const Scheduler& scheduler, ForecastInputs inputs, JobId job,
                                          const std::vector<Remedy>& remedies);

}  // namespace bursar
