#pragma once

// The JSON of the fields in job_spec.hpp.

#include <string_view>
#include <vector>

#include "formats/json.hpp"
#include "server/jobs/job_spec.hpp"

namespace bursar {

// The keys that a submission may have, and an update.
std::vector<std::string_view> submission_keys();
std::vector<std::string_view> update_keys();

// Sets those members that the request has a key for. Throws InputError for a value beyond its field's limits.
void read_fields(const JsonFields& request, const JobLimits& limits, JobSpec& spec);
void read_fields(const JsonFields& request, const JobLimits& limits, Program& program);

// Adds the fields that are shown to exactly this extent.
void write_fields(const JobSpec& spec, Shown extent, json::object& answer);
void write_fields(const Program& program, Shown extent, json::object& answer);

}  // namespace bursar
