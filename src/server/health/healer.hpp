#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

#include "server/base/configuration.hpp"
#include "server/health/node_states.hpp"
#include "server/health/probes.hpp"
#include "server/runtime/workers.hpp"

namespace bursar {

class Tasks;

// Runs each node's check when it is due, and its repair when it is empty, one at a time for each node.
class Healer {
 public:
  Healer(Tasks& tasks, NodeStates& nodes, Setting<HealthSettings> settings, std::function<bool()> may_act)
      : tasks_{tasks}, nodes_{nodes}, settings_{std::move(settings)}, may_act_{std::move(may_act)} {}

  void tick(Context& context);
  void forget_probes() { ++generation_; }  // The state that they were started from is gone.
  void stop();

 private:
  using Verdict = std::function<void(Context&, NodeState&, const CheckResult&)>;

  void attend(Context& context, NodeState& node);
  void start_check(Context& context, NodeState& node, Probe probe);
  void start_repair(Context& context, NodeState& node, Probe probe);
  void run(Context& context, NodeState& node, Workers& workers, std::function<CheckResult()> probe, Verdict verdict);

  Tasks& tasks_;
  NodeStates& nodes_;
  Setting<HealthSettings> settings_;
  std::function<bool()> may_act_;  // False once another server may have become the leader.
  std::uint64_t generation_ = 0;
  std::stop_source stop_;
  // Apart from the server's, and from each other: a probe that hangs must hold up no request, and a repair no check.
  Workers checkers_{nullptr};
  Workers repairers_{nullptr};
};

}  // namespace bursar
