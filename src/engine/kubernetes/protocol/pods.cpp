#include "engine/kubernetes/protocol/pods.hpp"

#include <utility>

namespace bursar::kube {

const Pod& Pods::add(Pod pod) {
  const std::string uid = pod.identity.uid;
  const Pod& kept = by_uid_[uid] = std::move(pod);
  if (!kept.node.empty()) by_node_[kept.node].push_back(&kept);
  return kept;
}

void Pods::remove(const Pod& pod) {
  if (const auto here = by_node_.find(pod.node); here != by_node_.end()) {
    std::erase(here->second, &pod);
    if (here->second.empty()) by_node_.erase(here);
  }
  by_uid_.erase(by_uid_.find(pod.identity.uid));
}

const Pod* Pods::find(const std::string& uid) const {
  const auto found = by_uid_.find(uid);
  return found != by_uid_.end() ? &found->second : nullptr;
}

std::span<const Pod* const> Pods::on(const std::string& node) const {
  const auto found = by_node_.find(node);
  if (found == by_node_.end()) return {};
  return found->second;
}

std::vector<Neighbour> Pods::neighbours(const Nodes& nodes) const {
  std::vector<Neighbour> all;
  for (const auto& [name, node] : nodes.all()) {
    for (const Pod* pod : on(name)) all.push_back({pod, &node});
  }
  for (const auto& [uid, node] : promised_) {
    const Neighbour coming{find(uid), nodes.find(node)};
    if (coming.pod != nullptr && coming.node != nullptr) all.push_back(coming);
  }
  return all;
}

}  // namespace bursar::kube
