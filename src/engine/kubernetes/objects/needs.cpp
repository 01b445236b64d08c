#include "engine/kubernetes/objects/needs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include "engine/kubernetes/objects/names.hpp"

namespace bursar::kube {
namespace {

constexpr Duration kKubernetesGrace = std::chrono::seconds{30};

Field required(Field spec, std::string_view affinity) {
  return spec["affinity"][affinity]["requiredDuringSchedulingIgnoredDuringExecution"];
}

void read_containers(Field spec, PodNeeds& needs) {
  for (const Field container : spec["containers"].items()) {
    const Field resources = container["resources"];
    if (!resources["requests"]["cpu"] && !resources["limits"]["cpu"]) ++needs.without_cpu;
    if (!resources["requests"]["memory"] && !resources["limits"]["memory"]) ++needs.without_memory;
    for (const std::string_view name : resources["limits"].names()) {
      const Field amount = resources["limits"][name];
      const bool none = amount.view() == "0" || amount.integer() == 0;
      if (name.contains('/') && !none && std::ranges::count(needs.extended_resources, name) == 0)
        needs.extended_resources.emplace_back(name);
    }
  }
}

std::string node_filter_of(Field spec, const std::vector<std::string>& extended_resources) {
  json::object filter;
  if (const Field selector = spec["nodeSelector"]) filter["selector"] = selector.copy();
  if (const Field terms = required(spec, "nodeAffinity")["nodeSelectorTerms"]) filter["terms"] = terms.copy();
  json::array& tolerations = filter["tolerations"].emplace_array();
  for (const Field toleration : spec["tolerations"].items()) tolerations.push_back(toleration.copy());
  json::array& offers = filter["offers"].emplace_array();
  for (const std::string& name : extended_resources) offers.emplace_back(name);
  return to_text(filter);
}

std::string neighbour_rules_of(Field pod) {
  const Field spec = pod["spec"];
  json::object rules;
  if (const Field terms = required(spec, "podAffinity")) rules["near"] = terms.copy();
  if (const Field terms = required(spec, "podAntiAffinity")) rules["away"] = terms.copy();
  if (rules.contains("near")) rules["labels"] = pod["metadata"]["labels"].copy();
  json::array ports;
  for (const std::string& port : host_ports_of(spec)) ports.emplace_back(port);
  if (!ports.empty()) rules["ports"] = std::move(ports);
  return rules.empty() ? std::string{} : to_text(rules);
}

}  // namespace

std::vector<std::string> host_ports_of(Field spec) {
  std::vector<std::string> ports;
  for (const Field container : spec["containers"].items()) {
    for (const Field port : container["ports"].items()) {
      const auto number = port[spec["hostNetwork"].flag() ? "containerPort" : "hostPort"].integer().value_or(0);
      if (number > 0) ports.push_back(fmt::format("{}/{}", number, port["protocol"] ? port["protocol"].view() : "TCP"));
    }
  }
  return ports;
}

std::vector<DeviceClaim> device_claims_of(Field pod) {
  std::vector<DeviceClaim> claims;
  for (const Field claim : pod["spec"]["resourceClaims"].items()) {
    const Field made = pod["status"]["resourceClaimStatuses"].item_with("name", claim["name"].view());
    claims.push_back({.claim = (made ? made : claim)["resourceClaimName"].text(),
                      .claim_template = claim["resourceClaimTemplateName"].text()});
  }
  return claims;
}

PodNeeds read_needs(Field pod, GpuResources gpus) {
  const Field spec = pod["spec"];
  PodNeeds needs{.demand = pod_demand(spec, gpus),
                 .limits = pod_limits(spec),
                 .device_claims = device_claims_of(pod),
                 .neighbour_rules = neighbour_rules_of(pod),
                 .apart = !required(spec, "podAntiAffinity").items().empty() || !host_ports_of(spec).empty() ||
                          spec["topologySpreadConstraints"].item_with("topologyKey", kHostnameLabel),
                 .runtime_class = spec["runtimeClassName"].text(),
                 .grace = spec["terminationGracePeriodSeconds"].seconds().value_or(kKubernetesGrace)};
  read_containers(spec, needs);
  needs.node_filter = node_filter_of(spec, needs.extended_resources);
  for (const Field volume : spec["volumes"].items()) {
    if (const Field claim = volume["persistentVolumeClaim"]) needs.volume_claims.push_back(claim["claimName"].text());
  }
  return needs;
}

}  // namespace bursar::kube
