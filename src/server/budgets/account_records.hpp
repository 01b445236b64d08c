#pragma once

// What the accounts need of runs and jobs.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "store/database.hpp"

namespace bursar {

struct StoredRun {
  std::string cluster;
  BudgetId budget{};
  std::string_view person;
  MilliGpus gpus = 0;  // Its rate, if it is funded.
  bool funded = false;
  Time start;
  Time end;
  bool refunded = false;
  std::optional<Time> preempted;
  Duration restart{};  // Zero unless the run before it was preempted.
  bool resumes = true;
  bool saves_known = false;
  std::optional<Time> saved;
};

struct FundedJob {
  std::string cluster;  // If it has none yet, the first that it may run on.
  BudgetId budget{};
  std::string person;
  Time eligible;
  Time end;
  MilliGpus gpus = 0;  // Its runs' rate, or else its GPUs.
};

// Those that overlap the period. One that is still live ends with the period. A job that was held back for a while is
// visited for each span before, between and after.
void for_each_started_run(Database& db, Time from, Time to, const std::function<void(const StoredRun&)>& visit);
void for_each_funded_job(Database& db, Time from, Time to, const std::function<void(const FundedJob&)>& visit);

}  // namespace bursar
