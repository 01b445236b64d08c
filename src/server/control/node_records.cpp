#include "server/control/node_records.hpp"

#include "formats/text.hpp"
#include "store/lists.hpp"

namespace bursar {
namespace {

Service stored_service(std::string_view name) {
  if (name == name_of(Service::up)) return Service::up;
  return name == name_of(Service::draining) ? Service::draining : Service::down;
}

}  // namespace

std::vector<NodeSeen> load_nodes(Database& db) {
  std::vector<NodeSeen> nodes;
  db.query(
      "SELECT name, cluster, gpus, millicpus, memory_mib, gpu_type, rack, service, reason, held_gpus, held_millicpus, "
      "held_memory_mib, gpu_memory_mib, gpu_size, held_slots FROM nodes ORDER BY place",
      {}, [&](const Row& row) {
        NodeSeen seen;
        NodeSpec& node = seen.node;
        std::string_view service;
        std::string_view held_slots;
        row.read(node.name, node.cluster, node.resources.gpus, node.resources.millicpus, node.resources.memory_mib,
                 node.gpu_type, node.rack, service, seen.reason, seen.held_by_others.gpus,
                 seen.held_by_others.millicpus, seen.held_by_others.memory_mib, node.gpu_memory_mib, node.gpu_size,
                 held_slots);
        seen.held_slots = list_from<int>(held_slots);
        seen.service = stored_service(service);
        nodes.push_back(std::move(seen));
      });
  return nodes;
}

void save_node(Database& db, const NodeSeen& seen) {
  const NodeSpec& node = seen.node;
  db.execute(
      "INSERT INTO nodes (name, cluster, gpus, millicpus, memory_mib, gpu_type, rack, service, reason, held_gpus, "
      "held_millicpus, held_memory_mib, gpu_memory_mib, gpu_size, held_slots, place) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, (SELECT COALESCE(MAX(place), 0) + 1 FROM nodes)) "
      "ON CONFLICT (cluster, name) DO UPDATE SET gpus = ?3, millicpus = ?4, memory_mib = ?5, gpu_type = ?6, "
      "rack = ?7, service = ?8, reason = ?9, held_gpus = ?10, held_millicpus = ?11, held_memory_mib = ?12, "
      "gpu_memory_mib = ?13, gpu_size = ?14, held_slots = ?15",
      {node.name, node.cluster, node.resources.gpus, node.resources.millicpus, node.resources.memory_mib,
       valid_utf8(node.gpu_type), valid_utf8(node.rack), name_of(seen.service), valid_utf8(seen.reason),
       seen.held_by_others.gpus, seen.held_by_others.millicpus, seen.held_by_others.memory_mib, node.gpu_memory_mib,
       node.gpu_size, list_text(seen.held_slots)});
}

void drop_node(Database& db, NodeRef node) {
  db.execute("DELETE FROM nodes WHERE cluster = ? AND name = ?", {node.cluster, node.name});
}

}  // namespace bursar
