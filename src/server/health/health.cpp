#include "server/health/health.hpp"

#include <memory>

#include "server/health/healer.hpp"
#include "server/health/node_routes.hpp"
#include "server/server.hpp"

namespace bursar {

void install_health(Server& server) {
  const auto nodes = std::make_shared<NodeStates>();
  const auto healer =
      std::make_shared<Healer>(server, *nodes, server.configuration().section("health", read_health_settings));

  Observers& observers = server.observers();
  observers.load.add([nodes, healer](Control& control) {
    healer->forget_probes();
    nodes->load(control);
  });
  observers.node_seen.add([nodes](Control& control, const NodeSeen& seen) { nodes->seen(control, seen); });
  observers.node_gone.add([nodes](Control& control, const NodeGone& gone) { nodes->gone(control, gone); });
  observers.run_stuck.add([nodes](Control& control, const RunStuck& stuck) { nodes->stuck(control, stuck); });
  observers.job.add([nodes](Control& control, const JobEvent& event) {
    if (event.change == JobChange::run_ended) nodes->run_ended(control, *event.run);
  });
  observers.alert.add([nodes](const Control&, std::vector<std::string>& alerts) { nodes->add_alerts(alerts); });
  observers.stopping.add([healer] { healer->stop(); });

  server.every(std::chrono::seconds{1}, [healer](Control& control) { healer->tick(control); });
  add_node_routes(server, *nodes);
}

}  // namespace bursar
