#include "engine/kubernetes/fit/neighbours.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "engine/kubernetes/objects/matching.hpp"

namespace bursar::kube {
namespace {

// Nodes with the same value of the term's label are one domain.
std::optional<std::string_view> domain_of(const Node& node, Field term) {
  const auto found = node.labels.find(term["topologyKey"].view());
  if (found == node.labels.end()) return std::nullopt;
  return found->second;
}

// These select by what only kube-scheduler knows, and are left to it.
bool can_judge(Field term) {
  return !term["namespaceSelector"] && !term["matchLabelKeys"] && !term["mismatchLabelKeys"];
}

bool matches(Field term, std::string_view own_namespace, const Pod& pod) {
  const std::vector<Field> listed = term["namespaces"].items();
  const bool in_scope =
      listed.empty() ? pod.identity.ns == own_namespace : std::ranges::count(listed, pod.identity.ns, &Field::view) > 0;
  return in_scope && selects(term["labelSelector"], pod.labels);
}

std::set<std::string_view> domains_with(Field term, std::string_view ns, const std::vector<Neighbour>& neighbours) {
  std::set<std::string_view> domains;
  for (const auto& [pod, node] : neighbours) {
    const auto domain = domain_of(*node, term);
    if (domain && matches(term, ns, *pod)) domains.insert(*domain);
  }
  return domains;
}

// A run that holds GPUs which the newcomer would need has to go first in any case, so it must stay open to preemption.
std::vector<Neighbour> those_that_may_stay(const std::vector<Neighbour>& neighbours, const Newcomer& newcomer) {
  std::vector<Neighbour> staying;
  for (const Neighbour& each : neighbours) {
    const bool in_the_way = !each.pod->run.empty() && each.pod->demand.gpus > 0 &&
                            each.pod->demand.gpus > each.node->spec.resources.gpus - newcomer.gpus;
    if (each.pod->handle != newcomer.handle && !in_the_way) staying.push_back(each);
  }
  return staying;
}

}  // namespace

void exclude_for_neighbours(const std::string& rules, const Newcomer& newcomer, const std::vector<const Node*>& nodes,
                            const std::vector<Neighbour>& neighbours, Exclusions& excluded) {
  const json::value parsed = parse_json(rules);
  const Field rule{parsed};
  const std::vector<Neighbour> staying = those_that_may_stay(neighbours, newcomer);
  for (const Field port : rule["ports"].items()) {
    for (const auto& [pod, node] : staying) {
      if (std::ranges::count(pod->host_ports, port.view()) > 0)
        excluded.try_emplace(node->spec.name, fmt::format("the host port {} is taken", port.view()));
    }
  }
  const auto exclude = [&](Field term, const std::set<std::string_view>& domains, bool inside, const char* reason) {
    for (const Node* node : nodes) {
      const auto domain = domain_of(*node, term);
      if ((domain && domains.contains(*domain)) == inside) excluded.try_emplace(node->spec.name, reason);
    }
  };
  for (const Field term : rule["away"].items()) {
    if (can_judge(term))
      exclude(term, domains_with(term, newcomer.ns, staying), true, "its pod anti-affinity is not met");
  }
  for (const Field term : rule["near"].items()) {
    if (!can_judge(term)) continue;
    const std::set<std::string_view> domains = domains_with(term, newcomer.ns, neighbours);
    const bool first_of_its_kind = domains.empty() && selects(term["labelSelector"], labels_in(rule["labels"]));
    if (!first_of_its_kind) exclude(term, domains, false, "its pod affinity is not met");
  }
}

}  // namespace bursar::kube
