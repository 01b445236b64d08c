#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/catalog.hpp"
#include "engine/kubernetes/objects/workload.hpp"
#include "engine/kubernetes/settings.hpp"

namespace bursar::kube {

// What a workload will need once admission has had its say, and its claims are looked up.
struct Requirements {
  std::vector<Role> roles;           // Those that bursar places: pods with no GPU are left to kube-scheduler.
  std::vector<std::string> filters;  // Each of its nodes must meet them all.
  Duration grace{};
  std::string obstacle;  // Why it can run nowhere for now.
  std::string flaw;      // Why it never can.

  [[nodiscard]] int pods() const;
};

Requirements requirements_of(const Workload& workload, const Catalog& catalog, const KubernetesSettings& settings);

// Why its namespace's quotas would not admit the pods that it has yet to make; empty if they would.
std::string over_quota(const Requirements& required, int pods_made, std::string_view ns, const Catalog& catalog,
                       const KubernetesSettings& settings);

}  // namespace bursar::kube
