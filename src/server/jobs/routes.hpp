#pragma once

#include "server/http/request.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Server;

void install_job_routes(Server& server);  // Submit, show, update and cancel.
void install_job_listing(Server& server);
void install_job_logs(Server& server);
void install_job_waits(Server& server);
void install_notices(Server& server);  // The reasons that owners see in an engine's own tools.
void install_used_ids(Server& server);

inline JobId job_id_in(const Request& request) { return JobId{request.integer_parameter("id")}; }

// Throws a 403 HttpError that says what only the owner may do, such as "cancel it".
void require_owner(const Caller& caller, const Job& job, std::string_view action);

}  // namespace bursar
