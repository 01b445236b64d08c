#pragma once

// The terms on which a job is taken, whichever way it comes.

#include <optional>
#include <string>
#include <vector>

#include "core/views.hpp"
#include "formats/json.hpp"
#include "server/jobs/job_spec.hpp"

namespace bursar {

struct AskedTerms {
  std::optional<Duration> min_runtime;
  std::optional<Duration> grace;
};

// For a job's terms, which must suit every cluster that it may use: the least of their defaults and limits.
Settings policy_for(const Settings& policy, const std::vector<std::string>& clusters);

// Gives the job these, or else the defaults. The minimum runtime is cut to the job's time limit, and the grace to the
// most that such a job may have.
void set_terms(JobSpec& spec, const AskedTerms& asked, const ServerSettings& settings);

// The minimum runtime to ask for when its time limit changes: one that was cut to the old limit is not kept.
Duration uncut_min_runtime(const JobSpec& spec, const Settings& policy);

// From whichever of min_runtime_seconds, debug and free is given. Throws InputError if they disagree.
std::optional<Duration> asked_min_runtime(const JsonFields& request, const Settings& policy);

// Throws InputError for what no one field's limits rule out.
void check_spec(const JobSpec& spec);

Duration grace_of(const Settings& policy, const JobRequest& job, const Run& run);  // It may be running as free.

// What a job's owner should know of how it was admitted.
void append_warnings(std::vector<std::string>& warnings, const BudgetTree& budgets, const JobRequest& job,
                     const Admission& admission);

}  // namespace bursar
