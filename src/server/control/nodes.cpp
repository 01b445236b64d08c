#include "server/control/nodes.hpp"

#include "server/control/control.hpp"
#include "server/control/node_records.hpp"

namespace bursar {
namespace {

void give_to_scheduler(Scheduler& scheduler, const NodeSeen& seen) {
  scheduler.set_node(seen.node);
  scheduler.set_held_by_others(seen.node, seen.held_by_others);
}

}  // namespace

std::vector<NodeSeen> restore_nodes(Control& control) {
  std::vector<NodeSeen> nodes = load_nodes(control.db());
  std::erase_if(nodes, [&](const NodeSeen& seen) { return !control.clusters().contains(seen.node.cluster); });
  for (const NodeSeen& seen : nodes) give_to_scheduler(control.scheduler(), seen);
  return nodes;
}

void record_node(Control& control, const NodeSeen& seen) {
  give_to_scheduler(control.scheduler(), seen);
  save_node(control.db(), seen);
  control.observers().node_seen(control, seen);
}

void forget_node(Control& control, NodeRef node) {
  control.scheduler().remove_node(node);
  drop_node(control.db(), node);
  control.observers().node_gone(control, node);
}

}  // namespace bursar
