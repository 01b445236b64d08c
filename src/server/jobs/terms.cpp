#include "server/jobs/terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "server/control/control.hpp"
#include "server/explain/sentences.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestJobName = 255;
constexpr int kHighestPriority = 1'000'000'000;

}  // namespace

std::optional<Duration> asked_min_runtime(const JsonFields& fields, const Settings& policy) {
  const std::optional<Duration> given = fields.duration("min_runtime_seconds");
  const bool debug = fields.flag("debug").value_or(false);
  const bool free = fields.flag("free").value_or(false);
  if ((given && (debug || free)) || (debug && free)) {
    throw InputError{"a minimum runtime, debug and free each say how long a job is protected: give only one"};
  }
  if (debug) return policy.debug_min_runtime;
  return free ? Duration::zero() : given;
}

std::optional<Duration> asked_time_limit(const JsonFields& fields) {
  const std::optional<Duration> limit = fields.duration("time_limit_seconds");
  if (limit == Duration::zero()) throw InputError{"a time limit of zero lets nothing run: give a longer one, or none"};
  return limit;
}

std::optional<int> asked_priority(const JsonFields& fields) {
  const std::optional<std::int64_t> priority = fields.integer("priority", -kHighestPriority, kHighestPriority);
  return priority ? std::optional{static_cast<int>(*priority)} : std::nullopt;
}

std::optional<std::string> asked_name(const JsonFields& fields) {
  std::optional<std::string> name = fields.text("name");
  if (name && name->size() > kLongestJobName) {
    fields.refuse("name", fmt::format("is over {} bytes long; shorten it", kLongestJobName));
  }
  if (name && name->contains('\0')) fields.refuse("name", "holds a NUL character; remove it");
  return name;
}

Duration longest_grace(const Settings& policy, Duration min_runtime) {
  return min_runtime == Duration::zero() ? std::min(policy.max_grace, policy.max_free_grace) : policy.max_grace;
}

Duration grace_of(const Settings& policy, const JobRequest& job, const Run& run) {
  return run.funded ? job.grace : std::min(job.grace, policy.max_free_grace);
}

void append_warnings(std::vector<std::string>& warnings, const Control& control, const Job& job,
                     const Admission& admission) {
  const std::string budget = budget_path(control, job.request.budget);
  if (admission.no_share && job.request.min_runtime > Duration::zero()) {
    warnings.push_back(
        fmt::format("budget {} has no share, so this job runs as free: uncharged and unprotected", budget));
  }
  if (admission.never_covered) {
    warnings.push_back(fmt::format(
        "this job asks for more than budget {} gets in a whole window, so it will not be booked: it runs when its turn "
        "and room coincide",
        budget));
  }
}

bool asks_the_same(const JobRequest& left, const JobRequest& right) {
  const auto changeable = [](const JobRequest& job) {
    return std::tie(job.budget, job.nodes, job.each, job.gpu_type, job.allowed_nodes, job.min_runtime, job.grace,
                    job.priority, job.first, job.resume);
  };
  return changeable(left) == changeable(right);
}

}  // namespace bursar
