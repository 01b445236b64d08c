#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/views.hpp"
#include "engine/orders.hpp"
#include "server/budgets/budgets.hpp"
#include "server/http/request.hpp"
#include "server/jobs/job.hpp"
#include "server/jobs/programs.hpp"

namespace bursar {

class Control;

// A job, or an array of them, that has passed every check.
struct Submission {
  Job job;  // With the id that it would get, and the defaults filled in.
  Program program;
  Dependencies dependencies;
  bool by_administrator = false;
  std::vector<int> array_indices;  // Empty for a single job.
  int array_limit = 0;
  std::optional<BudgetTree> grown_tree;  // See BudgetChoice.
  Admission admission;
  std::vector<std::string> warnings;  // Beside those that follow from the admission: see append_warnings.

  [[nodiscard]] std::size_t job_count() const { return array_indices.empty() ? 1 : array_indices.size(); }
};

// Throws a 409 HttpError on a server that only watches.
void refuse_in_shadow(const Control& control);

// Reads the body of POST /v1/jobs. Changes nothing, and throws what the caller is to be told.
Submission read_submission(const Control& control, const Request& request);

}  // namespace bursar
