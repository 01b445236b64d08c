#pragma once

// The terms on which a job is taken, whichever way it comes.

#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "core/views.hpp"
#include "formats/json.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Control;

// From whichever of min_runtime_seconds, debug and free is given. Throws InputError if they disagree.
std::optional<Duration> asked_min_runtime(const JsonFields& fields, const Settings& policy);
std::optional<Duration> asked_time_limit(const JsonFields& fields);
std::optional<int> asked_priority(const JsonFields& fields);
std::optional<std::string> asked_name(const JsonFields& fields);

Duration longest_grace(const Settings& policy, Duration min_runtime);
Duration grace_of(const Settings& policy, const JobRequest& job, const Run& run);  // It may be running as free.

// What a job's owner should know of how it was admitted.
void append_warnings(std::vector<std::string>& warnings, const Control& control, const Job& job,
                     const Admission& admission);

// Whether the two differ in nothing that can change while a job waits.
bool asks_the_same(const JobRequest& left, const JobRequest& right);

}  // namespace bursar
