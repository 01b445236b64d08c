#pragma once

#include "server/http/request.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class ControlLoop;
class Router;
class Tasks;
struct Observers;

void install_closed_accounts(Tasks& tasks, const ControlLoop& loop);
void install_job_routes(Router& router, Tasks& tasks, const Observers& observers,
                        const ControlLoop& loop);  // Submit, show, update, requeue and cancel.
void install_job_listing(Router& router, Tasks& tasks);
void install_job_logs(Router& router, Tasks& tasks);
void install_job_waits(Router& router, Tasks& tasks, Observers& observers);
void install_notices(Tasks& tasks, Observers& observers);  // The reasons that owners see in an engine's own tools.

inline JobId job_id_in(const Request& request) { return JobId{request.integer_parameter("id")}; }

// Throws Denied, saying what only the owner may do, such as "cancel it".
void require_owner(const Caller& caller, const Job& job, std::string_view action);

}  // namespace bursar
