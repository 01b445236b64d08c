#include "server/jobs/job.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace bursar {
namespace {

using NameList = std::span<const std::string_view>;

constexpr std::array<std::string_view, 6> kStateNames{"queued",    "running", "stopping",
                                                      "completed", "failed",  "cancelled"};
constexpr std::array<std::string_view, 5> kHoldNames{"none", "dependency", "array_limit", "enqueuing", "engine"};
constexpr std::array<std::string_view, 8> kEndCauseNames{"exited",     "cancelled", "time_limit",   "not_resumed",
                                                         "dependency", "refused",   "start_failed", "left_queue"};
constexpr std::array<std::string_view, 6> kEndingNames{"exited",     "stopped",     "cancelled",
                                                       "time_limit", "node_failed", "start_failed"};

template <typename Enum>
std::optional<Enum> enumerator_named(NameList names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(JobState state) { return kStateNames.at(std::to_underlying(state)); }
std::string_view name_of(Hold hold) { return kHoldNames.at(std::to_underlying(hold)); }
std::string_view name_of(EndCause cause) { return kEndCauseNames.at(std::to_underlying(cause)); }
std::string_view name_of(RunEnding ending) { return kEndingNames.at(std::to_underlying(ending)); }

std::optional<JobState> job_state_named(std::string_view name) { return enumerator_named<JobState>(kStateNames, name); }
std::optional<Hold> hold_named(std::string_view name) { return enumerator_named<Hold>(kHoldNames, name); }
std::optional<EndCause> end_cause_named(std::string_view name) {
  return enumerator_named<EndCause>(kEndCauseNames, name);
}

}  // namespace bursar
