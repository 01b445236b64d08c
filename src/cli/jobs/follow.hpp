#pragma once

// Staying with a job until it ends. Jobs outlive the server, so once it has answered, these outlast its restarts.

#include <boost/json/object.hpp>
#include <cstdint>
#include <functional>

#include "cli/client/client.hpp"
#include "cli/jobs/log_printer.hpp"

namespace bursar {

// Repeats `attempt` until the server lets it finish, and says once that the server is away.
void outlast_restarts(const std::function<void()>& attempt);

// Returns the ended job.
boost::json::object wait_for_job(const Client& client, std::int64_t job);

// Copies the job's log to standard output, from `offset` until the job has ended.
void follow_log(const Client& client, std::int64_t job, std::uint64_t offset = 0, LogPrinter printer = {});

// The job's own code, but never 0 for a job that did not complete. Says why, if its command did not end it.
int report_ending(const boost::json::object& job);

}  // namespace bursar
