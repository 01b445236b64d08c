#include "engine/kubernetes/fit/devices.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace bursar::kube {
namespace {

constexpr std::int64_t kMostGpus = 1'000'000;  // Keeps the sum from overflowing.

// Of several alternatives the largest counts, since kube-scheduler may give that one.
void add_request(Field request, const KubernetesSettings& settings, ClaimedGpus& claimed) {
  std::vector<Field> alternatives = request["firstAvailable"].items();
  alternatives.push_back(request["exactly"]);
  std::int64_t most = 0;
  for (const Field devices : alternatives) {
    const bool gpus = std::ranges::count(settings.gpu_device_classes, devices["deviceClassName"].view()) > 0;
    if (!gpus || devices["adminAccess"].flag()) continue;
    claimed.whole_node = claimed.whole_node || devices["allocationMode"].view() == "All";
    most = std::max(most, std::min(devices["count"].integer().value_or(1), kMostGpus));
  }
  claimed.count = static_cast<int>(std::min(claimed.count + most, kMostGpus));
}

// NVIDIA's driver lists MIG slices beside the cards, with another `type`.
bool is_whole_card(Field device) {
  const Field type = device["attributes"]["type"]["string"];
  return !type || (!type.view().contains("mig") && !type.view().contains("partition"));
}

}  // namespace

ClaimedGpus gpus_claimed(const std::vector<DeviceClaim>& claims, std::string_view ns, const Catalog& catalog,
                         const KubernetesSettings& settings) {
  ClaimedGpus claimed;
  for (const DeviceClaim& claim : claims) {
    Field spec = catalog.find(kDeviceClaims, ns, claim.claim)["spec"];
    if (!spec) spec = catalog.find(kDeviceClaimTemplates, ns, claim.claim_template)["spec"]["spec"];
    if (!spec) {
      claimed.missing = claim.claim_template.empty() ? "ResourceClaim " + claim.claim
                                                     : "ResourceClaimTemplate " + claim.claim_template;
    }
    for (const Field request : spec["devices"]["requests"].items()) add_request(request, settings, claimed);
  }
  return claimed;
}

std::map<std::string, int> gpus_in_slices(const Catalog& catalog, const KubernetesSettings& settings) {
  using Pool = std::pair<std::string_view, std::string_view>;
  const auto pool_of = [](Field spec) { return Pool{spec["driver"].view(), spec["pool"]["name"].view()}; };
  const auto generation_of = [](Field spec) { return spec["pool"]["generation"].integer().value_or(0); };
  const std::vector<Field> slices = catalog.in_namespace(kDeviceSlices, "");
  std::map<Pool, std::int64_t> newest;
  for (const Field slice : slices) {
    std::int64_t& generation = newest[pool_of(slice["spec"])];
    generation = std::max(generation, generation_of(slice["spec"]));
  }
  std::map<std::string, int> gpus;
  for (const Field slice : slices) {
    const Field spec = slice["spec"];
    const bool of_gpus = std::ranges::count(settings.gpu_drivers, spec["driver"].view()) > 0;
    if (!of_gpus || !spec["nodeName"] || generation_of(spec) != newest[pool_of(spec)]) continue;
    gpus[spec["nodeName"].text()] += static_cast<int>(std::ranges::count_if(spec["devices"].items(), is_whole_card));
  }
  return gpus;
}

}  // namespace bursar::kube
