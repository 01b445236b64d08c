#pragma once

#include "server/explain/forecaster.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace bursar {

// GET /v1/queue: the queued jobs in the scheduler's order, then those held back from it, each with its reason and
// its start time. It never waits for a forecast.
Response list_queue(const JobContext& context, const Request& request, Forecaster& forecaster);

}  // namespace bursar
