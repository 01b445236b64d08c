#include "engine/kubernetes/objects/pod.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/objects/names.hpp"
#include "formats/numbers.hpp"

namespace bursar::kube {
namespace {

constexpr auto kStalls =
    std::to_array<std::string_view>({"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
                                     "CreateContainerConfigError", "CreateContainerError"});

// A placed pod names its workload itself, so that orphaning it does not take it out of its run.
std::optional<Identity> workload_of(Field object) {
  std::optional<Identity> named = Identity::in_handle(object["metadata"]["annotations"][kWorkloadAnnotation].view());
  if (named && named->ns == object["metadata"]["namespace"].view()) return named;
  return Identity::of_controller(object);
}

std::string main_container(Field spec) {
  const std::vector<Field> containers = spec["containers"].items();
  const auto with_gpus = std::ranges::find_if(
      containers, [](Field container) { return static_cast<bool>(container["resources"]["limits"][kGpuResource]); });
  if (with_gpus != containers.end()) return (*with_gpus)["name"].text();
  return containers.empty() ? std::string{} : containers.front()["name"].text();
}

void read_container_state(Field state, bool decides_exit_code, Pod& pod) {
  const Field done = state["terminated"];
  const Field waiting = state["waiting"];
  // A container that could not be started is said to have started in 1970.
  if (const auto started = (done ? done : state["running"])["startedAt"].time(); started > Time{}) {
    pod.began = std::min(*started, pod.began.value_or(kNever));
  }
  if (const auto finished = done["finishedAt"].time()) pod.ended = std::max(*finished, pod.ended.value_or(Time{}));
  if (const auto code = done["exitCode"].integer(); code && decides_exit_code && pod.exit_code.value_or(0) == 0) {
    pod.exit_code = static_cast<int>(*code);
  }
  if (std::ranges::count(kStalls, waiting["reason"].view()) > 0) {
    pod.stalled = true;
    // Everyone sees a job's note, and the runtime's message may quote its command or name its secrets.
    const bool is_private = waiting["reason"].view().starts_with("CreateContainer");
    pod.complaint = fmt::format("{}: {}", waiting["reason"].view(),
                                is_private ? "see `kubectl describe pod`" : waiting["message"].view());
  }
}

void read_pod_status(Field object, Pod& pod) {
  const Field status = object["status"];
  const std::string_view phase = status["phase"].view();
  pod.finished = phase == "Succeeded" || phase == "Failed";
  pod.disrupted = static_cast<bool>(true_condition(object, "DisruptionTarget")) && (pod.deleting || pod.finished);
  // A pod keeps the condition SchedulingGated until kube-scheduler gets round to it.
  const Field scheduled = status["conditions"].item_with("type", "PodScheduled");
  if (scheduled["reason"].view() != "SchedulingGated") pod.complaint = scheduled["message"].text();
  for (const Field container : status["containerStatuses"].items()) read_container_state(container["state"], true, pod);
  // Sidecars are killed when the work is done, so their codes count only if nothing else ran.
  const bool only_init = !pod.exit_code;
  for (const Field container : status["initContainerStatuses"].items()) {
    read_container_state(container["state"], only_init, pod);
  }
  if (!pod.began && (phase == "Running" || phase == "Succeeded")) pod.began = kNever;  // It has, at a time unknown.
}

}  // namespace

Pod read_pod(Field object) {
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  Pod pod{.identity = Identity::of(pod_kind(), object),
          .run = metadata["annotations"][kRunAnnotation].text(),
          .node = spec["nodeName"].text(),
          .demand = pod_demand(spec),
          .gated = static_cast<bool>(spec["schedulingGates"].item_with("name", kGate)),
          .deleting = static_cast<bool>(metadata["deletionTimestamp"])};
  read_pod_status(object, pod);
  if (pod.demand.gpus == 0 && !pod.gated && pod.run.empty()) return pod;

  const Identity workload = workload_of(object).value_or(pod.identity);
  pod.handle = workload.handle();
  pod.container = main_container(spec);
  pod.index = static_cast<int>(digits_in(metadata["annotations"][kIndexAnnotation].view()).value_or(-1));
  const Field grace = pod.deleting ? metadata["deletionGracePeriodSeconds"] : spec["terminationGracePeriodSeconds"];
  pod.grace = grace.seconds().value_or(Duration{});
  if (workload.uid != pod.identity.uid) return pod;
  if (auto own = read_workload(pod_kind(), object)) pod.own_workload = std::make_shared<Workload>(std::move(*own));
  return pod;
}

}  // namespace bursar::kube
