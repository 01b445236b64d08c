#pragma once

#include "server/explain/forecaster.hpp"
#include "server/http/reply.hpp"
#include "server/http/request.hpp"

namespace bursar {

// GET /v1/queue: the queued jobs in the scheduler's order, then those held back from it, each with its reason and
// its start time. It never waits for a forecast.
void list_queue(Tasks& tasks, const JobContext& context, const Request& request, const Reply& reply,
                Forecaster& forecaster);

}  // namespace bursar
