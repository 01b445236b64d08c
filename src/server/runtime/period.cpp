#include "server/runtime/period.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "server/http/response.hpp"
#include "server/runtime/context.hpp"

namespace bursar {

std::string requested_cluster(const Context& context, const Request& request) {
  std::string cluster = request.query("cluster").value_or("");
  if (cluster.empty() || context.clusters().contains(cluster)) return cluster;
  throw HttpError{HttpStatus::not_found,
                  fmt::format("there is no cluster {}; `bursar status` lists them", in_quotes(cluster))};
}

std::optional<Time> past_time_in(const Context& context, const Request& request, std::string_view name) {
  const Clock& clock = context.clock();
  const std::optional<std::string> text = request.query(name);
  if (!text) return std::nullopt;
  return clock.from_wall(about(name, [&] { return parse_past_time(*text, clock.to_wall(clock.now())); }));
}

MeasuredPeriod measured_period(const Context& context, const Request& request) {
  const Time now = context.clock().now();
  const Time to = std::min(past_time_in(context, request, "to").value_or(now), now);
  std::string cluster = requested_cluster(context, request);
  const Time from = past_time_in(context, request, "from").value_or(to - context.policy(cluster).window);
  if (from >= to) throw InputError{"the period is empty or has not begun; give a `from` that is before `to` and now"};
  return {.cluster = std::move(cluster), .from = from, .to = to};
}

}  // namespace bursar
