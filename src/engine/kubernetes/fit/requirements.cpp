#include "engine/kubernetes/fit/requirements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "engine/kubernetes/fit/devices.hpp"
#include "engine/kubernetes/objects/names.hpp"
#include "engine/kubernetes/objects/quantity.hpp"

namespace bursar::kube {
namespace {

void add_filter(std::string filter, Requirements& required) {
  if (std::ranges::count(required.filters, filter) == 0) required.filters.push_back(std::move(filter));
}

void add_terms(json::value terms, Requirements& required) {
  json::object filter;
  filter["terms"] = std::move(terms);
  add_filter(to_text(filter), required);
}

void apply_limit_ranges(PodNeeds& needs, std::string_view ns, const Catalog& catalog) {
  const auto for_unsized = [&](Field quantities) {
    const Resources each = demand_in(quantities);
    return sum_of(times({.millicpus = each.millicpus}, needs.without_cpu),
                  times({.memory_mib = each.memory_mib}, needs.without_memory));
  };
  for (const Field range : catalog.in_namespace(kLimitRanges, ns)) {
    const Field defaults = range["spec"]["limits"].item_with("type", "Container");
    if (!defaults["defaultRequest"]) continue;
    needs.demand = sum_of(needs.demand, for_unsized(defaults["defaultRequest"]));
    needs.limits = sum_of(needs.limits, for_unsized(defaults["default"]));
    return;
  }
}

void apply_runtime_class(PodNeeds& needs, const Catalog& catalog, Requirements& required) {
  const Field runtime = catalog.find(kRuntimeClasses, "", needs.runtime_class);
  if (!runtime) required.obstacle = fmt::format("its RuntimeClass {} does not exist", needs.runtime_class);
  needs.demand = sum_of(needs.demand, demand_in(runtime["overhead"]["podFixed"]));
  const Field scheduling = runtime["scheduling"];
  if (!scheduling) return;
  json::value filter = parse_json(needs.node_filter);
  json::value& selector = at_path(filter, "selector");
  if (!selector.is_object()) selector.emplace_object();
  for (const auto& [name, value] : labels_in(scheduling["nodeSelector"])) selector.get_object()[name] = value;
  for (const Field toleration : scheduling["tolerations"].items())
    at_path(filter, "tolerations").as_array().push_back(toleration.copy());
  needs.node_filter = to_text(filter);
}

Field node_terms_of(Field volume) { return volume.at("spec.nodeAffinity.required.nodeSelectorTerms"); }

// Where a claim that waits for its first pod can have a volume. Empty if that is anywhere.
json::array terms_for_new_volume(Field storage_class, const Catalog& catalog) {
  json::array terms;
  for (const Field topology : storage_class["allowedTopologies"].items()) {
    json::array expressions;
    for (const Field label : topology["matchLabelExpressions"].items())
      expressions.push_back(
          json::object{{"key", label["key"].view()}, {"operator", "In"}, {"values", label["values"].copy()}});
    at_path(terms.emplace_back(nullptr), "matchExpressions") = std::move(expressions);
  }
  if (storage_class["provisioner"].view() != "kubernetes.io/no-provisioner") return terms;
  terms.clear();
  terms.push_back(json::object{});  // It matches no node.
  for (const Field volume : catalog.in_namespace(kVolumes, "")) {
    if (volume.at("status.phase").view() != "Available" ||
        volume.at("spec.storageClassName").view() != storage_class.at("metadata.name").view()) {
      continue;
    }
    if (!node_terms_of(volume)) return {};
    for (const Field term : node_terms_of(volume).items()) terms.push_back(term.copy());
  }
  return terms;
}

void apply_volume(const std::string& name, std::string_view ns, const Catalog& catalog, Requirements& required) {
  const Field claim = catalog.find(kVolumeClaims, ns, name);
  const Field volume = catalog.find(kVolumes, "", claim.at("spec.volumeName").view());
  const Field storage_class = catalog.find(kStorageClasses, "", claim.at("spec.storageClassName").view());
  if (!claim) {
    required.obstacle = fmt::format("its PersistentVolumeClaim {} does not exist", name);
  } else if (volume) {
    if (node_terms_of(volume)) add_terms(node_terms_of(volume).copy(), required);
  } else if (storage_class["volumeBindingMode"].view() != "WaitForFirstConsumer") {
    required.obstacle = fmt::format("its PersistentVolumeClaim {} is not bound to a volume", name);
  } else if (json::array terms = terms_for_new_volume(storage_class, catalog); !terms.empty()) {
    add_terms(std::move(terms), required);
  }
}

void apply_device_claims(PodNeeds& needs, const ClaimedGpus& claimed, Requirements& required) {
  if (!claimed.missing.empty()) required.obstacle = fmt::format("its {} does not exist", claimed.missing);
  if (claimed.whole_node) required.flaw = "bursar cannot count a claim with allocationMode: All; give it a count";
  if (claimed.count == 0) return;
  needs.demand = sum_of(needs.demand, {.gpus = claimed.count});
  add_filter(fmt::format(R"({{"offers":["{}"]}})", kDraApi), required);
}

// What one pod takes of a quota's resource, and in what unit.
std::pair<std::int64_t, Unit> quota_use(std::string_view name, const PodNeeds& needs, GpuResources gpus) {
  if (name == "pods" || name == "count/pods") return {1, Unit::whole};
  const Resources& amounts = name.starts_with("limits.") ? needs.limits : needs.demand;
  if (name.starts_with("limits.") || name.starts_with("requests.")) name.remove_prefix(name.find('.') + 1);
  if (name == "cpu") return {amounts.millicpus, Unit::milli};
  if (name == "memory") return {amounts.memory_mib, Unit::mebi};
  const bool its_gpus = std::ranges::count(gpus, name) > 0 && std::ranges::count(needs.extended_resources, name) > 0;
  return {its_gpus ? amounts.gpus : 0, Unit::whole};
}

bool exceeds(Field quota, std::string_view name, const Requirements& required, int pods_made, GpuResources gpus) {
  std::int64_t wanted = 0;
  Unit unit = Unit::whole;
  for (const Role& role : required.roles) {
    const int made = std::min(pods_made, role.count);
    pods_made -= made;
    const auto [each, its_unit] = quota_use(name, role.needs, gpus);
    wanted += each * (role.count - made);
    unit = its_unit;
  }
  const auto hard = quantity_in(quota["spec"]["hard"][name].view(), unit, Round::up);
  const auto used = quantity_in(quota["status"]["used"][name].view(), unit, Round::down);
  return wanted > 0 && hard && used.value_or(0) + wanted > *hard;
}

}  // namespace

int Requirements::pods() const {
  std::int64_t total = 0;
  for (const Role& role : roles) total += role.count;
  return static_cast<int>(std::min<std::int64_t>(total, std::numeric_limits<int>::max()));
}

Requirements requirements_of(const Workload& workload, const Catalog& catalog, const KubernetesSettings& settings) {
  const std::string& ns = workload.identity.ns;
  Requirements required{.flaw = workload.flaw};
  for (Role role : workload.roles) {
    PodNeeds& needs = role.needs;
    apply_device_claims(needs, gpus_claimed(needs.device_claims, ns, catalog, settings), required);
    if (needs.demand.gpus == 0 && !workload.id) continue;
    if (role.count > 0) {
      if (!workload.bare()) apply_limit_ranges(needs, ns, catalog);
      if (!workload.bare() && !needs.runtime_class.empty()) apply_runtime_class(needs, catalog, required);
      add_filter(needs.node_filter, required);
      for (const std::string& claim : needs.volume_claims) apply_volume(claim, ns, catalog, required);
    }
    required.grace = std::max(required.grace, needs.grace);
    required.roles.push_back(std::move(role));
  }
  return required;
}

// One with scopes may not apply to it. If it does, its controller's Event will say so.
std::string over_quota(const Requirements& required, int pods_made, std::string_view ns, const Catalog& catalog,
                       const KubernetesSettings& settings) {
  for (const Field quota : catalog.in_namespace(kQuotas, ns)) {
    const Field spec = quota["spec"];
    if (spec["scopes"] || spec["scopeSelector"]) continue;
    for (const std::string_view name : spec["hard"].names()) {
      if (!exceeds(quota, name, required, pods_made, settings.gpu_resources)) continue;
      return fmt::format("its pods would exceed the ResourceQuota {}, which limits {} to {}",
                         quota.at("metadata.name").view(), name, spec["hard"][name].view());
    }
  }
  return {};
}

}  // namespace bursar::kube
