#include "server/http/router.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <stdexcept>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kRestSuffix = "...}";

// In order of preference.
enum class SegmentKind : std::uint8_t { literal, one, rest };

SegmentKind segment_kind(std::string_view segment) {
  if (!segment.starts_with('{')) return SegmentKind::literal;
  return segment.ends_with(kRestSuffix) ? SegmentKind::rest : SegmentKind::one;
}

std::optional<NamedValues> match_path(const Route& route, std::span<const std::string> path) {
  NamedValues parameters;
  for (const std::string& segment : route.segments) {
    if (path.empty()) return std::nullopt;
    switch (segment_kind(segment)) {
      case SegmentKind::literal:
        if (segment != path.front()) return std::nullopt;
        break;
      case SegmentKind::one:
        parameters.emplace_back(segment.substr(1, segment.size() - 2), path.front());
        break;
      case SegmentKind::rest:
        parameters.emplace_back(segment.substr(1, segment.size() - 1 - kRestSuffix.size()),
                                fmt::to_string(fmt::join(path, "/")));
        return parameters;
    }
    path = path.subspan(1);
  }
  return path.empty() ? std::optional{std::move(parameters)} : std::nullopt;
}

void require_identity(const Caller& caller) {
  if (caller.proof != Proof::none) return;
  throw HttpError{HttpStatus::unauthorized,
                  "this needs a token; make one with `bursar token` and send it as \"Authorization: Bearer TOKEN\""};
}

void require_role(Allow allow, const Caller& caller) {
  if (allow == Allow::anyone) return;
  require_identity(caller);
  if (allow == Allow::readers) return;
  if (caller.read_only) throw HttpError{HttpStatus::forbidden, "this token is read-only; use a personal one"};
  if (allow == Allow::administrators && !caller.administrator) {
    throw HttpError{
        HttpStatus::forbidden,
        fmt::format("only an administrator may do this, and {} is not one; ask one to do it", caller.person)};
  }
}

// To ignore ?dry_run=true would be to make the change.
void refuse_query_on_change(const Route& route, const Request& request) {
  if (route.method == "GET") return;
  if (route.method == "DELETE") request.refuse_body();
  for (const auto& [name, value] : request.query_values) {
    if (name.empty() && value.empty()) continue;
    throw InputError{
        fmt::format("{} {} takes no query, so nothing was done; remove {} from the URL, or put it in the body",
                    route.method, route.pattern, in_quotes(name))};
  }
}

Response no_such_route(const std::vector<Route>& routes, const Request& request) {
  require_identity(request.caller);
  std::set<std::string> methods;
  for (const Route& route : routes) {
    if (match_path(route, request.segments)) methods.insert(route.method);
  }
  if (methods.empty()) {
    return problem_response(HttpStatus::not_found, fmt::format("there is no {}; /v1/openapi.yaml lists the routes",
                                                               in_quotes(request.path())));
  }
  const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
  Response response = problem_response(
      HttpStatus::method_not_allowed,
      fmt::format("{} takes {}, not {}", in_quotes(request.path()), allowed, in_quotes(request.method)));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

}  // namespace

void Router::get(std::string_view pattern, Allow allow, Handler handler) {
  add("GET", pattern, allow, std::move(handler));
}

void Router::post(std::string_view pattern, Allow allow, Handler handler) {
  add("POST", pattern, allow, std::move(handler));
}

void Router::put(std::string_view pattern, Allow allow, Handler handler) {
  add("PUT", pattern, allow, std::move(handler));
}

void Router::patch(std::string_view pattern, Allow allow, Handler handler) {
  add("PATCH", pattern, allow, std::move(handler));
}

void Router::del(std::string_view pattern, Allow allow, Handler handler) {
  add("DELETE", pattern, allow, std::move(handler));
}

void Router::add(std::string_view method, std::string_view pattern, Allow allow, Handler handler) {
  if (std::ranges::any_of(routes_,
                          [&](const Route& other) { return other.method == method && other.pattern == pattern; })) {
    throw std::logic_error{fmt::format("the route {} {} is added twice", method, pattern)};
  }
  Route route{
      .method = std::string{method}, .pattern = std::string{pattern}, .allow = allow, .handler = std::move(handler)};
  for (const auto segment : std::views::split(pattern, '/')) {
    if (!segment.empty()) route.segments.emplace_back(segment.begin(), segment.end());
  }
  // Kept in order of preference, so that the first match is the best.
  const auto position = std::ranges::upper_bound(routes_, route, [](const Route& left, const Route& right) {
    return std::ranges::lexicographical_compare(left.segments, right.segments, {}, segment_kind, segment_kind);
  });
  routes_.insert(position, std::move(route));
}

const Route* Router::find(const Request& request) const {
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  const auto found = std::ranges::find_if(
      routes_, [&](const Route& route) { return route.method == method && match_path(route, request.segments); });
  return found == routes_.end() ? nullptr : &*found;
}

bool Router::open_to_anyone(const Request& request) const {
  const Route* route = find(request);
  return route != nullptr && route->allow == Allow::anyone;
}

void Router::dispatch(Request request, const Reply& reply) const {
  reply.guard([&] {
    const Route* route = find(request);
    if (route == nullptr) {
      reply.send(no_such_route(routes_, request));
      return;
    }
    require_role(route->allow, request.caller);
    refuse_query_on_change(*route, request);
    request.parameters = match_path(*route, request.segments).value_or(NamedValues{});
    route->handler(request, reply.from({.person = request.caller.person,
                                        .token_id = request.caller.token_id,
                                        .arrived = std::chrono::steady_clock::now()}));
  });
}

}  // namespace bursar
