#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "server/http/request.hpp"

namespace bursar {

class Context;

// Samples older than this are summed up, an hour of them at a time.
inline constexpr Duration kSamplesKept = std::chrono::days{30};
inline constexpr Duration kSummingPeriod = std::chrono::seconds{10};

// What a measure is taken over.
struct MeasuredPeriod {
  std::string cluster;  // Empty for all.
  Time from;
  Time to;
};

std::string requested_cluster(const Context& context, const Request& request);  // ?cluster=

std::optional<Time> past_time_in(const Context& context, const Request& request, std::string_view name);

// ?cluster=&from=&to=, by default the window. It never reaches past now.
MeasuredPeriod measured_period(const Context& context, const Request& request);

}  // namespace bursar
