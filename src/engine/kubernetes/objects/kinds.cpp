#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/names.hpp"
#include "engine/kubernetes/objects/workload.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar::kube {
namespace {

// "1,3-5" is four.
std::int64_t count_indexes(std::string_view intervals) {
  std::int64_t count = 0;
  for (const std::string& interval : split_list(intervals, ",")) {
    const std::vector<std::string_view> ends = split(interval, '-');
    count += digits_in(ends.back()).value_or(0) - digits_in(ends.front()).value_or(0) + 1;
  }
  return count;
}

Outcome failure_named(std::string_view reason) {
  if (reason == kStoppedByBursar) return Outcome::halted;
  return reason == "DeadlineExceeded" ? Outcome::timed_out : Outcome::failed;
}

// The verdict comes first as SuccessCriteriaMet or FailureTarget. Complete and Failed wait for the last pod to go,
// which on a dead node is never.
void read_job_outcome(Field job, Workload& workload) {
  const Field failed =
      true_condition(job, "Failed") ? true_condition(job, "Failed") : true_condition(job, "FailureTarget");
  if (failed) {
    workload.outcome = failure_named(failed["reason"].view());
    workload.failure = failed["message"].text();
  } else if (true_condition(job, "Complete") || true_condition(job, "SuccessCriteriaMet")) {
    workload.outcome = Outcome::succeeded;
  }
}

Field read_job(Field job, Workload& workload) {
  const Field spec = job["spec"];
  const Field status = job["status"];
  std::int64_t width = spec["parallelism"].integer().value_or(1);
  if (const auto completions = spec["completions"].integer()) {
    const auto done = status["succeeded"].integer().value_or(0) + count_indexes(status["failedIndexes"].view());
    width = std::min(width, std::max<std::int64_t>(0, *completions - done));
  }
  workload.width = static_cast<int>(width);
  if (spec["managedBy"].view() != "kubernetes.io/job-controller") workload.other_controller = spec["managedBy"].text();
  workload.suspended = spec["suspend"].flag();
  workload.at_rest = workload.suspended && true_condition(job, "Suspended");
  workload.time_limit = spec["activeDeadlineSeconds"].seconds();
  read_job_outcome(job, workload);
  return spec["template"];
}

Field read_bare_pod(Field pod, Workload& workload) {
  const Field status = pod["status"];
  workload.time_limit = pod["spec"]["activeDeadlineSeconds"].seconds();
  if (status["phase"].view() == "Succeeded") workload.outcome = Outcome::succeeded;
  if (status["phase"].view() == "Failed") workload.outcome = failure_named(status["reason"].view());
  workload.failure = status["message"].text();
  return pod;
}

constexpr Kind kBarePod{.name = "Pod", .api_version = "v1", .plural = "pods", .read = read_bare_pod};

constexpr std::array kSuspendable{
    Kind{.name = "Job",
         .api_version = "batch/v1",
         .plural = "jobs",
         .suspend = "spec.suspend",
         .can_be_failed = true,
         .read = read_job},
};

}  // namespace

const Kind& pod_kind() { return kBarePod; }
const Kind& job_kind() { return kSuspendable.front(); }
std::span<const Kind> suspendable_kinds() { return kSuspendable; }

}  // namespace bursar::kube
