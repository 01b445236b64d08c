#pragma once

namespace bursar {

class NodeStates;
class Router;
class Tasks;

void add_node_routes(Router& router, Tasks& tasks, NodeStates& nodes);

}  // namespace bursar
