#pragma once

#include <boost/json/object.hpp>

#include "server/jobs/job.hpp"

namespace bursar {

class Control;

// What anyone may see of a job: nothing of its command or environment.
boost::json::object job_json(const Control& control, const Job& job);
boost::json::object run_json(const Control& control, const RunRecord& run);

}  // namespace bursar
