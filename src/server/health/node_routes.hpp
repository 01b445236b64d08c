#pragma once

namespace bursar {

class NodeStates;
class Server;

void add_node_routes(Server& server, NodeStates& nodes);

}  // namespace bursar
