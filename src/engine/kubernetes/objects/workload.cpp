#include "engine/kubernetes/objects/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/objects/matching.hpp"
#include "engine/kubernetes/objects/names.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar::kube {
namespace {

constexpr Duration kKubernetesGrace = std::chrono::seconds{30};

// People put annotations on the pod template as often as on the Job.
Terms read_terms(Field own, Field of_template) {
  const auto term = [&](std::string_view name) {
    return std::string{trimmed((own[name] ? own : of_template)[name].view())};
  };
  return {.budget = term(kBudgetAnnotation),
          .min_runtime = term(kMinRuntimeAnnotation),
          .priority = term(kPriorityAnnotation),
          .gpu_type = term(kGpuTypeAnnotation),
          .resume = term(kResumeAnnotation),
          .pods_per_node = term(kPodsPerNodeAnnotation),
          .hold = term(kHoldAnnotation)};
}

}  // namespace

std::string Kind::path(std::string_view ns) const {
  const std::string root = fmt::format("/{}/{}", api_version.contains('/') ? "apis" : "api", api_version);
  return ns.empty() ? fmt::format("{}/{}", root, plural) : fmt::format("{}/namespaces/{}/{}", root, ns, plural);
}

std::string Identity::handle() const { return fmt::format("{}/{}/{}/{}", kind->name, ns, name, uid); }

std::string Identity::path() const { return fmt::format("{}/{}", kind->path(ns), name); }

Identity Identity::of(const Kind& kind, Field object) {
  const Field metadata = object["metadata"];
  return {.kind = &kind,
          .ns = metadata["namespace"].text(),
          .name = metadata["name"].text(),
          .uid = metadata["uid"].text()};
}

std::optional<Identity> Identity::in_handle(std::string_view handle) {
  const std::vector<std::string_view> parts = split(handle, '/');
  if (parts.size() != 4) return std::nullopt;
  const std::span<const Kind> kinds = suspendable_kinds();
  const auto kind = std::ranges::find(kinds, parts[0], &Kind::name);
  if (kind == kinds.end() && parts[0] != pod_kind().name) return std::nullopt;
  return Identity{.kind = kind != kinds.end() ? &*kind : &pod_kind(),
                  .ns = std::string{parts[1]},
                  .name = std::string{parts[2]},
                  .uid = std::string{parts[3]}};
}

std::optional<Identity> Identity::of_controller(Field object) {
  for (const Field owner : object["metadata"]["ownerReferences"].items()) {
    for (const Kind& kind : suspendable_kinds()) {
      if (owner["controller"].flag() && owner["kind"].view() == kind.name &&
          owner["apiVersion"].view() == kind.api_version) {
        return Identity{.kind = &kind,
                        .ns = object["metadata"]["namespace"].text(),
                        .name = owner["name"].text(),
                        .uid = owner["uid"].text()};
      }
    }
  }
  return std::nullopt;
}

std::optional<Workload> read_workload(const Kind& kind, Field object) {
  const Field metadata = object["metadata"];
  const Field notes = metadata["annotations"];
  Workload workload{.identity = Identity::of(kind, object)};
  const Field pods = kind.read(object, workload);
  workload.pod = pod_demand(pods["spec"]);
  if (const auto id = digits_in(notes[kIdAnnotation].view())) workload.id = JobId{*id};
  if (workload.pod.gpus == 0 && !workload.id) return std::nullopt;

  workload.created = metadata["creationTimestamp"].time().value_or(kNever);
  workload.submitter = notes[kSubmitterAnnotation].text();
  workload.terms = read_terms(notes, pods["metadata"]["annotations"]);
  workload.apart = keeps_apart(pods["spec"]);
  workload.node_filter = node_filter_of(pods["spec"]);
  workload.grace = pods["spec"]["terminationGracePeriodSeconds"].seconds().value_or(kKubernetesGrace);
  workload.run = notes[kRunAnnotation].text();
  workload.last_run = notes[kLastRunAnnotation].text();
  workload.refused = static_cast<bool>(notes[kRefusedAnnotation]);
  workload.gone = static_cast<bool>(metadata["deletionTimestamp"]);
  return workload;
}

Namespace read_namespace(Field object) {
  const Field metadata = object["metadata"];
  return {.name = metadata["name"].text(),
          .budget = std::string{trimmed(metadata["annotations"][kBudgetAnnotation].view())},
          .gone = metadata["labels"][kManagedLabel].view() != "true"};
}

}  // namespace bursar::kube
