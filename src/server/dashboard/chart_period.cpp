#include "server/dashboard/chart_period.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"
#include "server/runtime/context.hpp"

namespace bursar {

ChartPeriod chart_period(const Context& context, const Request& request) {
  const Clusters& clusters = context.clusters();
  const std::string cluster = request.query("cluster").value_or(clusters.empty() ? "" : clusters.begin()->first);
  if (!clusters.contains(cluster)) {
    throw HttpError{HttpStatus::not_found,
                    fmt::format("there is no cluster {}; see `bursar status`", in_quotes(cluster))};
  }

  const Clock& clock = context.clock();
  const Time now = clock.now();
  const auto time_named = [&](std::string_view name) -> std::optional<Time> {
    const std::optional<std::string> text = request.query(name);
    if (!text) return std::nullopt;
    return clock.from_wall(about(name, [&] { return parse_past_time(*text, clock.to_wall(now)); }));
  };
  const std::optional<Time> asked_to = time_named("to");
  const Time to = std::min(asked_to.value_or(now), now);
  const Time from = time_named("from").value_or(to - context.policy(cluster).window);
  if (asked_to && from > *asked_to) throw InputError{"from is later than to; swap them"};

  const auto first = first_seen(context.db(), cluster);
  return {.cluster = cluster, .from = std::min(to, std::max(from, first.value_or(now))), .to = to};
}

}  // namespace bursar
