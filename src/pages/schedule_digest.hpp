#pragma once

// What report.html keeps of a schedule. web/src/report/data.ts reads it; times are seconds from the scenario's start.

#include <boost/json/object.hpp>

#include "sim/scenario.hpp"
#include "sim/simulate.hpp"

namespace bursar {

// The GPUs asked for and held, over the whole scenario.
boost::json::object demand_digest(const Scenario& scenario, const Schedule& schedule);

// Every run and outage on the first few nodes, for a few days from `from`.
boost::json::object timeline_digest(const Scenario& scenario, const Schedule& schedule, Time from);

}  // namespace bursar
