#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/kubernetes/fit/neighbours.hpp"
#include "engine/kubernetes/fit/requirements.hpp"
#include "engine/kubernetes/protocol/pods.hpp"

namespace bursar::kube {

// What Kubernetes did to a workload's pods that bursar had not foreseen. Bare pods share their controller's.
struct FailedStarts {
  // kube-scheduler would not bind a pod to this node, as it then was.
  struct Refusal {
    std::string reason;
    Node node;
    std::vector<std::string> others;  // The pods that were on it, by uid.
    Time at;
  };

  std::map<std::string, Refusal> refusals;  // By node.
  std::vector<std::string> filters;         // Of its real pods, where admission had narrowed the template's.
  Resources added;                          // To each pod by admission, as with an injected sidecar.
  std::string creation_refused;             // Why its controller could not make a pod, in Kubernetes' words.
  bool probing = false;                     // It is resumed without a run, until its pods can be made.

  int in_a_row = 0;
  Time pause_until;  // Steady. Only for bare pods: the server pauses a job that comes back itself.
  std::string last_reason;

  void note_refusal(const Pod& pod, const Node& node, const Pods& pods, Time now);
  void note_real_pod(const Requirements& real, const Requirements& foreseen);
  void note_failure(std::string reason, Time now);
  void note_start();

  void apply_to(Requirements& required) const;
  // The nodes whose refusal stands. One lapses when the node changes or a pod leaves it, and else after an hour.
  Exclusions standing_refusals(const Nodes& nodes, const Pods& pods, Time now);
};

}  // namespace bursar::kube
