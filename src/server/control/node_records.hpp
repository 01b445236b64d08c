#pragma once

#include <string_view>
#include <vector>

#include "engine/events.hpp"
#include "store/database.hpp"

namespace bursar {

std::vector<NodeSeen> load_nodes(Database& db);  // In the order in which they were first seen.
void save_node(Database& db, const NodeSeen& seen);
void drop_node(Database& db, NodeRef node);

}  // namespace bursar
