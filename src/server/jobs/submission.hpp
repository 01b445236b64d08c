#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/views.hpp"
#include "engine/orders.hpp"
#include "server/budgets/budgets.hpp"
#include "server/http/request.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Control;

struct Dependencies {
  std::vector<JobId> after;     // These must have ended,
  std::vector<JobId> after_ok;  // and these must have completed.
};

// A job, or an array of them, that has passed every check.
struct Submission {
  Job job;  // With the id that it would get, and the defaults filled in.
  Program program;
  Dependencies dependencies;
  std::vector<int> array_indices;  // Empty for a single job.
  int array_limit = 0;
  std::optional<BudgetTree> grown_tree;  // See BudgetChoice.
  Admission admission;
  std::vector<std::string> warnings;
};

// Reads the body of POST /v1/jobs. Changes nothing, and throws what the caller is to be told.
Submission read_submission(const Control& control, const Request& request);

}  // namespace bursar
