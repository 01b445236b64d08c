#pragma once

#include <boost/json/object.hpp>
#include <vector>

#include "server/http/caller.hpp"
#include "server/jobs/job_records.hpp"

namespace bursar {

class JobContext;

// Enough for a line of `bursar jobs`, in a third of the bytes.
boost::json::object job_brief_json(const JobContext& context, const Job& job, boost::json::storage_ptr storage = {});
// What anyone may see of a job: nothing of its command or environment.
boost::json::object job_json(const JobContext& context, const Job& job, boost::json::storage_ptr storage = {});
// The same with its runs and dependencies, and with its program if that is the caller's to see.
boost::json::object job_detail_json(const JobContext& context, const Job& job, const Caller& caller);
boost::json::object run_json(const JobContext& context, const RunRecord& run);
void add_to_ranges(std::vector<JobRange>& ranges, JobId id);  // Ids must come in order.
boost::json::array json_ids(const std::vector<JobRange>& ranges);

}  // namespace bursar
