#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/json.hpp"
#include "server/control/jobs.hpp"
#include "server/http/caller.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/observers.hpp"

namespace bursar {

// Makes every check on the body of POST /v1/jobs, and changes nothing. Throws InputError or Denied.
Submission read_submission(const JobContext& context, const Observers& observers, const Caller& caller,
                           const JsonFields& request);

// The parts of that which a change or a resubmission needs too.
void refuse_in_shadow(const Context& context, std::string_view cluster);
void read_begin(const Context& context, const JsonFields& request, JobSpec& spec);
std::vector<JobRange> dependencies_in(const JobContext& context, const JsonFields& request, std::string_view key);
void check_room(const JobContext& context, const Submission& submission, const JobLimits& limits);
void append_admission_warnings(std::vector<std::string>& warnings, const Scheduler& scheduler, const JobRequest& job);

}  // namespace bursar
