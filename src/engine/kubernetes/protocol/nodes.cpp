#include "engine/kubernetes/protocol/nodes.hpp"

#include <cstddef>
#include <utility>

#include "engine/kubernetes/objects/matching.hpp"

namespace bursar::kube {

bool Nodes::update(Node node) {
  const Node* old = find(node.spec.name);
  const bool reshaped =
      old == nullptr ? !node.gone
                     : node.gone || old->spec != node.spec || old->labels != node.labels || old->taints != node.taints;
  if (reshaped) choices_.clear();
  const std::string name = node.spec.name;
  if (node.gone) {
    nodes_.erase(name);
  } else {
    nodes_[name] = std::move(node);
  }
  return reshaped;
}

const Node* Nodes::find(std::string_view name) const {
  const auto found = nodes_.find(name);
  return found != nodes_.end() ? &found->second : nullptr;
}

const Choice& Nodes::admitted_by(const std::string& filter) const {
  constexpr std::size_t kMostRemembered = 4096;
  if (const auto known = choices_.find(filter); known != choices_.end()) return known->second;
  if (choices_.size() >= kMostRemembered) choices_.clear();

  const json::value rules = parse_json(filter);
  Choice& choice = choices_[filter];
  std::vector<std::string> names;
  for (const auto& [name, node] : nodes_) {
    if (!admits(Field{rules}, node)) continue;
    choice.nodes.push_back(&node);
    names.push_back(name);
  }
  if (names.size() < nodes_.size()) choice.names = std::make_shared<const std::vector<std::string>>(std::move(names));
  return choice;
}

Service service_of(const Node* node, Time wall, Duration dead_after) {
  if (node == nullptr || (node->silent_since && wall - *node->silent_since >= dead_after)) return Service::down;
  return node->ailment.empty() ? Service::up : Service::draining;
}

}  // namespace bursar::kube
