#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/job.hpp"
#include "engine/events.hpp"
#include "server/health/node_health.hpp"
#include "server/health/records.hpp"
#include "store/database.hpp"

namespace bursar {

class Context;

// Every node's state. It alone sets a node's service: in the Scheduler, in the store and in the engine.
class NodeStates {
 public:
  using ByName = std::map<std::string, NodeState, std::less<>>;

  [[nodiscard]] ByName& all() { return nodes_; }
  [[nodiscard]] const ByName& all() const { return nodes_; }
  [[nodiscard]] NodeState* find(std::string_view name);  // Null unless its engine has it.

  void load(Context& context);
  void seen(Context& context, const NodeSeen& seen);
  void gone(Context& context, const NodeGone& gone);
  void stuck(Context& context, const RunStuck& stuck);
  void run_ended(Context& context, const Run& run);
  void checked(Context& context, NodeState& node, const CheckResult& result, const HealthRules& rules);

  // Sentences about what needs an operator.
  void add_alerts(std::vector<std::string>& alerts) const;

 private:
  [[nodiscard]] bool room_to_drain(std::string_view cluster, const HealthRules& rules) const;

  ByName nodes_;
};

// Carries out a change of `node.health`.
void apply_health(Context& context, NodeState& node);
// The same for what only time changes: a planned drain falls due, or an engine has synced.
void refresh_health(Context& context, NodeState& node);

}  // namespace bursar
