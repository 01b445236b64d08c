#include "server/control/restore.hpp"

#include <vector>

#include "server/control/nodes.hpp"
#include "server/jobs/engine_queues.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/runs.hpp"
#include "server/server.hpp"
#include "store/ledger.hpp"

namespace bursar {

std::unique_ptr<Control> restore_control(Server& server, Database& db, Clusters& clusters) {
  const Settings policy = server.settings()->policy;
  const Time now = server.clock().now();
  auto control =
      std::make_unique<Control>(server, db, clusters, Scheduler{policy, now, load_history(db, now - policy.window)});

  const std::vector<NodeSeen> nodes = restore_nodes(*control);
  server.observers().load(*control);
  for (const NodeSeen& node : nodes) server.observers().node_seen(*control, node);

  control->jobs().load();
  control->runs().restore();
  control->jobs().restore_queue();
  control->queues().restore();
  return control;
}

}  // namespace bursar
