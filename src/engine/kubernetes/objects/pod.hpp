#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/units.hpp"
#include "engine/kubernetes/objects/field.hpp"
#include "engine/kubernetes/objects/workload.hpp"

namespace bursar::kube {

// What bursar keeps of a pod, whoever it belongs to.
struct Pod {
  Identity identity;
  std::string handle;  // Of its workload; empty for a pod that only takes room on a node.
  std::string run;     // The run that bursar placed it in.
  std::string node;
  std::string container;  // The one whose output is the job's log.
  Resources demand;
  Duration grace{};
  int index = -1;  // In an Indexed Job.

  bool gated = false;
  bool deleting = false;
  bool finished = false;
  bool gone = false;
  bool disrupted = false;  // Evicted, or lost with its node.
  bool stalled = false;    // It cannot start without help: a bad image, a missing Secret.

  std::optional<Time> began;  // When its first container started: an init container holds the GPUs too.
  std::optional<Time> ended;
  std::optional<int> exit_code;
  std::string complaint;  // Why it has not started, in Kubernetes' words.

  std::shared_ptr<const Workload> own_workload;  // Set on the way in, for a GPU pod that no Job owns.

  // Whether it takes room on a node, or yet may.
  [[nodiscard]] bool live() const { return !gone && !finished && !(deleting && node.empty()); }
};

Pod read_pod(Field object);

}  // namespace bursar::kube
