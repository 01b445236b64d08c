#pragma once

#include "formats/json.hpp"
#include "server/control/jobs.hpp"
#include "server/http/caller.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/observers.hpp"

namespace bursar {

// Throws Denied on a server that only watches.
void refuse_in_shadow(const Context& context, std::string_view cluster);

// Each reads a request's body, changes nothing, and throws what the caller is to be told.
Submission read_submission(const JobContext& context, const Observers& observers, const Caller& caller,
                           const JsonFields& request);
JobSpec read_update(const Context& context, const Job& job, const JsonFields& request);

}  // namespace bursar
