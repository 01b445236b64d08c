#include "engine/kubernetes/objects/matching.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

#include "engine/kubernetes/objects/names.hpp"

namespace bursar::kube {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

std::optional<std::string_view> label_of(const Node& node, std::string_view name) {
  const auto found = node.labels.find(name);
  if (found == node.labels.end()) return std::nullopt;
  return found->second;
}

std::optional<std::int64_t> signed_number_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

bool meets(Field requirement, std::optional<std::string_view> actual) {
  const std::string_view operation = requirement["operator"].view();
  const std::vector<Field> values = requirement["values"].items();
  const bool listed = actual && std::ranges::count(values, *actual, &Field::view) > 0;
  if (operation == "In") return listed;
  if (operation == "NotIn") return !listed;
  if (operation == "Exists") return actual.has_value();
  if (operation == "DoesNotExist") return !actual;
  if (!actual || values.size() != 1) return false;
  const std::optional<std::int64_t> number = signed_number_in(*actual);
  const std::optional<std::int64_t> bound = signed_number_in(values.front().view());
  return number && bound && ((operation == "Gt" && *number > *bound) || (operation == "Lt" && *number < *bound));
}

// All of a term's requirements must hold, and a term with none matches nothing.
bool matches_term(Field term, const Node& node) {
  const std::vector<Field> on_labels = term["matchExpressions"].items();
  const std::vector<Field> on_name = term["matchFields"].items();
  return !(on_labels.empty() && on_name.empty()) &&
         std::ranges::all_of(on_labels, [&](Field rule) { return meets(rule, label_of(node, rule["key"].view())); }) &&
         std::ranges::all_of(on_name, [&](Field rule) { return meets(rule, node.spec.name); });
}

bool tolerates(Field toleration, const Taint& taint) {
  const auto empty_or = [&](std::string_view name, std::string_view wanted) {
    return toleration[name].view().empty() || toleration[name].view() == wanted;
  };
  return empty_or("effect", taint.effect) && empty_or("key", taint.key) &&
         (toleration["operator"].view() == "Exists" || toleration["value"].view() == taint.value);
}

}  // namespace

std::string node_filter_of(Field spec) {
  json::object filter;
  if (const Field selector = spec["nodeSelector"]) filter["selector"] = selector.copy();
  if (const Field terms = spec["affinity"]["nodeAffinity"][kRequired]["nodeSelectorTerms"])
    filter["terms"] = terms.copy();
  if (const Field tolerations = spec["tolerations"]) filter["tolerations"] = tolerations.copy();
  return to_text(filter);
}

bool admits(Field filter, const Node& node) {
  const Field selector = filter["selector"];
  const std::vector<Field> tolerations = filter["tolerations"].items();
  const auto selected = [&](std::string_view name) { return label_of(node, name) == selector[name].view(); };
  const auto tolerated = [&](const Taint& taint) {
    return std::ranges::any_of(tolerations, [&](Field toleration) { return tolerates(toleration, taint); });
  };
  return std::ranges::all_of(selector.names(), selected) && std::ranges::all_of(node.taints, tolerated) &&
         (!filter["terms"] ||
          std::ranges::any_of(filter["terms"].items(), [&](Field term) { return matches_term(term, node); }));
}

bool keeps_apart(Field spec) {
  const auto opens_host_port = [&](Field container) {
    return std::ranges::any_of(container["ports"].items(), [&](Field port) {
      return spec["hostNetwork"].flag() || port["hostPort"].integer() > 0;
    });
  };
  return !spec["affinity"]["podAntiAffinity"][kRequired].items().empty() ||
         spec["topologySpreadConstraints"].item_with("topologyKey", kHostnameLabel) ||
         std::ranges::any_of(spec["containers"].items(), opens_host_port);
}

}  // namespace bursar::kube
