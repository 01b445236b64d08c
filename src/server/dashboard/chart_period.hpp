#pragma once

#include <string>

#include "core/units.hpp"

namespace bursar {

class Context;
struct Request;

struct ChartPeriod {
  std::string cluster;
  Time from;
  Time to;
};

// Reads ?cluster=&from=&to=, which default to the first cluster and the window.
// The period is cut to what the server has seen: from the cluster's first node until now.
ChartPeriod chart_period(const Context& context, const Request& request);

}  // namespace bursar
