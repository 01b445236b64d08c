#include "engine/kubernetes/client/watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <expected>
#include <string_view>

#include "formats/durations.hpp"
#include "os/log.hpp"

namespace bursar::kube {
namespace {

constexpr int kPageSize = 250;
constexpr Duration kWatchFor = std::chrono::minutes{5};  // Then it is opened again, with today's credentials.
constexpr Duration kFirstPause = std::chrono::milliseconds{250};
constexpr Duration kDiscoverEvery = std::chrono::seconds{10};
constexpr Duration kLongestPause = std::chrono::seconds{4};

// Returns the version to watch from.
std::expected<std::string, std::string> list_all(Connection& connection, const std::string& path,
                                                 const Follower& follower) {
  follower.list_began();
  std::string next;
  for (;;) {
    const Answer answer = connection.get(fmt::format("{}&limit={}&continue={}", path, kPageSize, url_escape(next)));
    if (!answer.ok()) return std::unexpected(answer.problem);
    const json::value parsed = parse_json(answer.body, kDeepestObject);
    const Field page{parsed};
    if (!page["metadata"]["resourceVersion"]) return std::unexpected("the answer is not a Kubernetes list");
    for (const Field object : page["items"].items()) follower.listed(object);
    next = page["metadata"]["continue"].text();
    if (!next.empty()) continue;
    follower.list_ended();
    return page["metadata"]["resourceVersion"].text();
  }
}

// Returns false for an error, which is nearly always 410: the version is older than the server remembers.
bool take_event(std::string_view line, std::string& version, const Follower& follower) {
  const json::value parsed = parse_json(line, kDeepestObject);
  const std::string_view type = Field{parsed}["type"].view();
  const Field object = Field{parsed}["object"];
  if (type == "ERROR") {
    log_debug("a Kubernetes watch ended: {}", object["message"].view());
    return false;
  }
  if (type != "BOOKMARK") follower.changed(object, type == "DELETED");
  version = object["metadata"]["resourceVersion"].text();
  return true;
}

// Resumes each dropped watch from the last version seen. Returns when that cannot be done: with the problem, or with
// none if it only needs a new list.
std::string watch_from(Connection& connection, const std::string& path, std::string version, const Follower& follower) {
  for (;;) {
    const std::string query = fmt::format("&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                          whole_seconds(kWatchFor), url_escape(version));
    LineBuffer lines;
    bool current = true;
    bool heard = false;
    const Answer answer =
        connection.stream(path + query, kWatchFor + std::chrono::seconds{30}, [&](std::string_view bytes) {
          lines.add(bytes, [&](std::string_view line) { current = current && take_event(line, version, follower); });
          heard = true;
          return current;
        });
    if (!current || answer.status == Answer::kGone) return {};
    if (!answer.ok() && !heard) return answer.problem;
    if (!pause_for(kFirstPause, connection.stop())) return {};
  }
}

// Returns once the kind is served, or with a problem.
std::string await_discovery(Connection& connection, const Kind& kind, const Follower& follower) {
  for (bool first = true;; first = false) {
    const Answer answer = connection.get(fmt::format("/apis/{}", kind.api_version));
    if (!answer.ok() && answer.status != Answer::kNotFound) return answer.problem;
    const json::value group = answer.ok() ? parse_json(answer.body) : json::value{};
    if (Field{group}["resources"].item_with("name", kind.plural)) {
      if (!first) follower.out_of_touch({});
      return {};
    }
    if (first) {
      follower.list_began();
      follower.list_ended();
    }
    if (!pause_for(kDiscoverEvery, connection.stop())) return "bursar is stopping";
  }
}

std::string list_and_watch(Connection& connection, const Kind& kind, const std::string& path,
                           const Follower& follower) {
  try {
    std::string problem = kind.optional ? await_discovery(connection, kind, follower) : std::string{};
    if (!problem.empty()) return problem;
    const auto version = list_all(connection, path, follower);
    return version ? watch_from(connection, path, *version, follower) : version.error();
  } catch (const std::exception& error) {
    return fmt::format("cannot read the API server's answer: {}", error.what());
  }
}

}  // namespace

void follow(Connection& connection, const Kind& kind, std::string_view field_selector, const Follower& follower) {
  const std::string path = fmt::format("{}?fieldSelector={}", kind.path(), url_escape(field_selector));
  Duration pause = kFirstPause;
  for (;;) {
    const Time began = steady_now();
    const std::string problem = list_and_watch(connection, kind, path, follower);
    if (connection.stop().stop_requested()) return;
    follower.out_of_touch(problem);
    pause = steady_now() - began > kLongestPause ? kFirstPause : std::min(pause * 2, kLongestPause);
    if (!pause_for(pause, connection.stop())) return;
  }
}

}  // namespace bursar::kube
