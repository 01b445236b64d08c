#pragma once

// Every change that bursar makes to a workload or a pod. Each names its object's uid, so it cannot reach a later
// object of the same name, and each may be repeated.

#include <string>
#include <string_view>

#include "core/units.hpp"
#include "engine/kubernetes/objects/workload.hpp"

namespace bursar::kube {

struct Write {
  std::string_view method;
  std::string path;
  std::string_view content_type;
  std::string body;
};

// What a pod is told as it is placed.
struct Placement {
  std::string handle;
  std::string run;
  int run_number = 1;
  Time protected_until;
  std::string hostname;
  std::string first_node_address;
};

Write resume_for(const Identity& workload, const std::string& run);
Write suspend(const Identity& workload);
Write suspend_after(const Identity& workload, const std::string& last_run, bool hold);
Write set_deadline(const Identity& job, Duration from_resumption);
Write fail(const Identity& workload, const std::string& reason, Time now);
Write mark_refused(const Identity& workload, const std::string& reason);
Write clear_refusal(const Identity& workload);
Write delete_workload(const Identity& workload);

Write place(const Identity& pod, const Placement& placement);
Write delete_pod(const Identity& pod, Duration grace);

// An Event, which `kubectl describe` shows.
struct Remark {
  Identity about;
  std::string_view reason;
  std::string message;
  bool warning = false;
  bool can_wait = false;  // Why it waits: a later remark replaces this one.
};

Write post_event(const Remark& remark, Time now);

}  // namespace bursar::kube
