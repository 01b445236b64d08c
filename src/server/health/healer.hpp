#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

#include "server/configuration.hpp"
#include "server/control/workers.hpp"
#include "server/health/node_states.hpp"
#include "server/health/probes.hpp"

namespace bursar {

class Server;

// Runs each node's check when it is due, and its repair when it is empty, one at a time for each node.
class Healer {
 public:
  Healer(Server& server, NodeStates& nodes, Setting<HealthSettings> settings)
      : server_{server}, nodes_{nodes}, settings_{std::move(settings)} {}

  void tick(Control& control);
  void forget_probes() { ++generation_; }  // The state that they were started from is gone.
  void stop();

 private:
  using Verdict = std::function<void(Control&, NodeState&, const CheckResult&)>;

  void attend(Control& control, NodeState& node);
  void start_check(Control& control, NodeState& node, Probe probe);
  void start_repair(Control& control, NodeState& node, Probe probe);
  void run(Control& control, NodeState& node, Workers& workers, std::function<CheckResult()> probe, Verdict verdict);

  Server& server_;
  NodeStates& nodes_;
  Setting<HealthSettings> settings_;
  std::uint64_t generation_ = 0;
  std::stop_source stop_;
  // Apart from the server's, and from each other: a probe that hangs must hold up no request, and a repair no check.
  Workers checkers_{nullptr};
  Workers repairers_{nullptr};
};

}  // namespace bursar
