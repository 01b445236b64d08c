#include "server/health/node_states.hpp"

#include <fmt/core.h>

#include <ranges>

#include "formats/text.hpp"
#include "os/log.hpp"
#include "server/control/control.hpp"
#include "server/health/outages.hpp"
#include "store/lists.hpp"

namespace bursar {
namespace {

void save_node_state(Database& db, NodeState& node) {
  const NodeHealth& health = node.health;
  if (!node.stored && !node.in_outage && !health.drain && !health.fault) return;
  const OperatorDrain drain = health.drain.value_or(OperatorDrain{});
  const NodeFault fault = health.fault.value_or(NodeFault{});
  std::vector<std::int64_t> recent;
  recent.reserve(health.recent_faults.size());
  for (const Time at : health.recent_faults) recent.push_back(at.time_since_epoch().count());
  db.execute("DELETE FROM node_health WHERE node = ?", {node.name});
  db.execute(
      "INSERT INTO node_health VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {node.name, health.drain ? std::optional{drain.since} : std::nullopt, drain.person, drain.reason, drain.by,
       health.fault ? std::optional{fault.since} : std::nullopt, fault.reason, name_of(fault.stage), fault.lasting,
       fault.repairs, fault.repaired, list_text(recent), node.in_outage, node.saw_fault, node.saw_person});
  node.stored = true;
}

NodeState node_state_in(const Row& row) {
  NodeState node{.stored = true, .mirror_unknown = true};
  std::optional<Time> drained_at;
  std::optional<Time> failed_at;
  OperatorDrain drain;
  NodeFault fault;
  std::string_view stage;
  std::string_view recent;
  row.read(node.name, drained_at, drain.person, drain.reason, drain.by, failed_at, fault.reason, stage, fault.lasting,
           fault.repairs, fault.repaired, recent, node.in_outage, node.saw_fault, node.saw_person);
  drain.since = drained_at.value_or(Time{});
  fault.since = failed_at.value_or(Time{});
  fault.stage = fault_stage_named(stage);
  if (drained_at) node.health.drain = drain;
  if (failed_at) node.health.fault = fault;
  for (const std::int64_t at : list_from<std::int64_t>(recent)) node.health.recent_faults.emplace_back(Duration{at});
  return node;
}

void close_outage(Control& control, NodeState& node, Repair repair) {
  if (node.in_outage) end_outage(control.db(), node.name, control.now(), repair);
  node.in_outage = node.saw_fault = node.saw_person = false;
}

void track_outage(Control& control, NodeState& node) {
  const NodeHealth& health = node.health;
  const std::optional<DrainCause> cause = health.cause(control.now());
  if (!cause) {
    if (node.in_outage) log_info("node {} is back in service", node.name);
    const Repair unaided = node.saw_fault ? Repair::automatic : Repair::none;
    close_outage(control, node, node.saw_person ? Repair::by_person : unaided);
    return;
  }
  if (!std::exchange(node.in_outage, true)) {
    log_warning("node {} is out of service ({}): {}", node.name, name_of(cause->source), cause->reason);
    begin_outage(control.db(), {.node = node.name,
                                .cluster = node.cluster,
                                .from = control.now(),
                                .source = std::string{name_of(cause->source)},
                                .reason = cause->reason});
  }
  node.saw_fault = node.saw_fault || health.out_for_fault() || !health.stuck.empty();
  node.saw_person = node.saw_person || health.drained_by_operator(control.now());
}

void mirror_drain(Control& control, NodeState& node) {
  const auto cluster = control.clusters().find(node.cluster);
  if (cluster == control.clusters().end() || !cluster->second.synced) return;
  std::optional<std::string> reason;
  if (const auto cause = node.health.cause(control.now()); cause && cause->source != DrainSource::engine) {
    reason = cause->reason.empty() ? "drained by an operator" : cause->reason;
  }
  if (!std::exchange(node.mirror_unknown, false) && reason == node.mirrored) return;
  node.mirrored = reason;
  control.order(node.cluster, [name = node.name, reason](Engine& engine) { engine.set_drain(name, reason); });
}

}  // namespace

void apply_health(Control& control, NodeState& node) {
  const NodeHealth& health = node.health;
  control.scheduler().set_drain_by(node.name, health.drain ? health.drain->by : std::nullopt);
  node.applied = health.service(control.now());
  control.scheduler().set_service(node.name, node.applied);
  track_outage(control, node);
  save_node_state(control.db(), node);
  mirror_drain(control, node);
}

void refresh_health(Control& control, NodeState& node) {
  if (node.applied != node.health.service(control.now())) apply_health(control, node);
  mirror_drain(control, node);
}

NodeState* NodeStates::find(std::string_view name) {
  const auto found = nodes_.find(name);
  return found == nodes_.end() || found->second.cluster.empty() ? nullptr : &found->second;
}

void NodeStates::load(Control& control) {
  nodes_.clear();
  control.db().query("SELECT * FROM node_health", {}, [&](const Row& row) {
    NodeState node = node_state_in(row);
    node.health.end_repair(control.now(), false);  // Its outcome was lost: the check will tell.
    nodes_.emplace(row.text(0), std::move(node));
  });
}

void NodeStates::seen(Control& control, const NodeSeen& seen) {
  NodeState& node = nodes_[seen.node.name];
  const bool known = !node.cluster.empty();
  const std::string reason = valid_utf8(seen.reason);
  if (known && node.health.engine_service == seen.service && node.health.engine_reason == reason) return;
  node.name = seen.node.name;
  node.cluster = seen.node.cluster;
  node.health.engine_service = seen.service;
  node.health.engine_reason = reason;
  apply_health(control, node);
}

void NodeStates::gone(Control& control, const NodeGone& gone) {
  NodeState* node = find(gone.node);
  if (node == nullptr) return;
  close_outage(control, *node, Repair::none);
  node->cluster.clear();
  node->health = {.drain = node->health.drain};
  node->mirrored.reset();
  save_node_state(control.db(), *node);
}

void NodeStates::stuck(Control& control, const RunStuck& stuck) {
  for (const std::string& name : stuck.nodes) {
    NodeState* node = find(name);
    if (node != nullptr && node->health.stuck.insert(stuck.job).second) apply_health(control, *node);
  }
}

void NodeStates::run_ended(Control& control, const Run& run) {
  for (const std::string& name : run.nodes) {
    NodeState* node = find(name);
    if (node != nullptr && node->health.stuck.erase(run.job) > 0) apply_health(control, *node);
  }
}

void NodeStates::checked(Control& control, NodeState& node, const CheckResult& result, const HealthRules& rules) {
  const auto progress = [&health = node.health] {
    return health.fault ? std::optional{std::pair{health.fault->stage, health.fault->lasting}} : std::nullopt;
  };
  const auto before = progress();
  node.health.checked(result, rules, (!result.ok || before) && room_to_drain(node.cluster, rules));
  if (progress() == before) return;
  if (node.health.at_stage(FaultStage::held)) log_error("node {} is held for a person", node.name);
  if (node.health.at_stage(FaultStage::spared)) {
    log_error("node {} fails its check, but stays in service as too many are out: {}", node.name, result.output);
  }
  apply_health(control, node);
}

bool NodeStates::room_to_drain(std::string_view cluster, const HealthRules& rules) const {
  std::size_t nodes = 0;
  std::size_t out = 0;
  for (const NodeState& node : nodes_ | std::views::values) {
    if (node.cluster != cluster) continue;
    ++nodes;
    if (node.health.out_for_fault()) ++out;
  }
  return out < rules.most_drained(nodes);
}

void NodeStates::add_alerts(std::vector<std::string>& alerts) const {
  std::map<std::string, std::size_t> spared;
  for (const NodeState& node : nodes_ | std::views::values) {
    if (node.cluster.empty()) continue;
    const NodeHealth& health = node.health;
    if (health.at_stage(FaultStage::spared)) ++spared[node.cluster];
    if (health.at_stage(FaultStage::held)) {
      alerts.push_back(fmt::format("node {0} is held for a person ({1}); once it is repaired, run `bursar undrain {0}`",
                                   node.name, health.fault->reason));
    }
    for (const JobId job : health.stuck) {
      alerts.push_back(fmt::format("node {} takes no new work: a process of job {} outlived its kill", node.name,
                                   std::to_underlying(job)));
    }
  }
  for (const auto& [cluster, count] : spared) {
    alerts.push_back(
        fmt::format("mass failure on {}: health.max_drained keeps {} in service in spite of failed checks; look for "
                    "a shared cause, or a fault in the check itself",
                    cluster, counted(count, "node")));
  }
}

std::map<std::string, std::int64_t> count_faults(Database& db, FaultStage stage) {
  std::map<std::string, std::int64_t> counts;
  db.query(
      "SELECT cluster, COUNT(*) FROM node_health JOIN nodes ON nodes.name = node_health.node "
      "WHERE failed_at IS NOT NULL AND fault_stage = ? GROUP BY cluster",
      {name_of(stage)}, [&](const Row& row) { counts.emplace(row.text(0), row.integer(1)); });
  return counts;
}

}  // namespace bursar
