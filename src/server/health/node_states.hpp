#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/job.hpp"
#include "engine/events.hpp"
#include "server/health/node_health.hpp"
#include "store/database.hpp"

namespace bursar {

class Control;

struct NodeState {
  std::string name;
  std::string cluster;  // Empty while its engine does not have it. An operator's drain outlasts that.
  NodeHealth health;

  // Of the outage that it is in.
  bool in_outage = false;
  bool saw_fault = false;
  bool saw_person = false;

  Service applied = Service::up;
  bool stored = false;
  std::optional<std::string> mirrored;  // The drain that its engine was last told of.
  bool mirror_unknown = false;          // After a restart.
  bool probing = false;
  Time next_check;
};

// Every node's state. It alone sets a node's service: in the Scheduler, in the store and in the engine.
class NodeStates {
 public:
  using ByName = std::map<std::string, NodeState, std::less<>>;

  [[nodiscard]] ByName& all() { return nodes_; }
  [[nodiscard]] const ByName& all() const { return nodes_; }
  [[nodiscard]] NodeState* find(std::string_view name);  // Null unless its engine has it.

  void load(Control& control);
  void seen(Control& control, const NodeSeen& seen);
  void gone(Control& control, const NodeGone& gone);
  void stuck(Control& control, const RunStuck& stuck);
  void run_ended(Control& control, const Run& run);
  void checked(Control& control, NodeState& node, const CheckResult& result, const HealthRules& rules);

  // Sentences about what needs an operator.
  void add_alerts(std::vector<std::string>& alerts) const;

 private:
  [[nodiscard]] bool room_to_drain(std::string_view cluster, const HealthRules& rules) const;

  ByName nodes_;
};

// Carries out a change of `node.health`.
void apply_health(Control& control, NodeState& node);
// The same for what only time changes: a planned drain falls due, or an engine has synced.
void refresh_health(Control& control, NodeState& node);

// How many nodes of each cluster are at that stage, as of the last commit.
std::map<std::string, std::int64_t> count_faults(Database& db, FaultStage stage);

}  // namespace bursar
