#include "server/health/node_routes.hpp"

#include <fmt/core.h>

#include "formats/text.hpp"
#include "formats/times.hpp"
#include "os/log.hpp"
#include "server/health/node_json.hpp"
#include "server/http/paging.hpp"
#include "server/metrics/period.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestDrainReason = 500;

NodeState& requested_node(NodeStates& nodes, const Request& request) {
  const std::string& name = request.parameter("name");
  if (NodeState* node = nodes.find(name)) return *node;
  throw HttpError{HttpStatus::not_found,
                  fmt::format("there is no node {}; `bursar nodes` lists them", in_quotes(name))};
}

Response node_response(const Control& control, const NodeState& node) {
  const NodeStatus status = control.scheduler().node(node.name).value();
  return json_response(node_json(control, status, node.health, last_samples(control.db(), control.now())));
}

Response list_nodes(const Control& control, const Request& request, const NodeStates& nodes) {
  const std::string cluster = requested_cluster(control, request);
  const LastSamples samples = last_samples(control.db(), control.now());
  json::array items;
  for (const NodeStatus& status : control.scheduler().nodes()) {
    if (!cluster.empty() && status.spec.cluster != cluster) continue;
    items.emplace_back(node_json(control, status, nodes.all().at(status.spec.name).health, samples));
  }
  return page_of(std::move(items), requested_page(request));
}

void refuse_drains_in_shadow(const Control& control) {
  if (!control.server().options().shadow) return;
  throw HttpError{HttpStatus::conflict, "in shadow mode bursar changes nothing; use the engine's own commands"};
}

OperatorDrain requested_drain(const Control& control, const Request& request, const JsonFields& body) {
  const std::string reason{trimmed(body.text("reason").value_or(""))};
  if (reason.size() > kLongestDrainReason) body.refuse("reason", "is over 500 bytes; shorten it");
  OperatorDrain drain{.person = request.caller.person, .reason = terminal_safe(reason), .since = control.now()};
  if (const std::optional<Time> by = body.time("by")) {
    drain.by = control.clock().from_wall(*by);
    if (*drain.by <= control.now()) {
      throw InputError{fmt::format("{} has passed; give a later time, or none to drain from now", format_time(*by))};
    }
  }
  if (body.flag("now") == true) {
    if (drain.by) throw InputError{"a drain is either --now or --by a time; give one of them"};
    if (reason.empty()) throw InputError{"--now breaks the jobs' protection, so it needs a --reason for their owners"};
  }
  return drain;
}

Response drain_node(Control& control, const Request& request, NodeState& node) {
  const json::object object = request.json();
  const JsonFields body{object};
  body.allow_only({"reason", "by", "now"});
  const OperatorDrain drain = requested_drain(control, request, body);
  refuse_drains_in_shadow(control);
  if (drain.by && node.health.drained_by_operator(control.now())) {
    throw HttpError{
        HttpStatus::conflict,
        fmt::format("node {0} is drained already; to use it until then, `bursar undrain {0}` first", node.name)};
  }

  log_info("{} drains node {}", drain.person, node.name);
  if (body.flag("now") == true) {
    const NodeStatus status = control.scheduler().node(node.name).value();
    for (const JobId job : status.jobs) {
      control.scheduler().stop(job, {.cause = StopCause::administrator, .note = drain.reason}, true);
    }
  }
  node.health.drain = drain;
  apply_health(control, node);
  return node_response(control, node);
}

Response undrain_node(Control& control, const Request& request, NodeState& node) {
  refuse_drains_in_shadow(control);
  if (node.health.at_stage(FaultStage::repairing)) {
    throw HttpError{HttpStatus::conflict,
                    fmt::format("the repair of node {} is running; try again when it has ended", node.name)};
  }
  log_info("{} undrains node {}", request.caller.person, node.name);
  node.health.undrain();
  node.saw_person = true;
  apply_health(control, node);
  if (node.health.engine_service != Service::up) {
    control.order(node.cluster, [name = node.name](Engine& engine) { engine.resume(name); });
  }
  return node_response(control, node);
}

}  // namespace

void add_node_routes(Server& server, NodeStates& nodes) {
  Router& router = server.router();
  router.get("/v1/nodes", Allow::readers, server.reads([&nodes](const Control& control, const Request& request) {
    return list_nodes(control, request, nodes);
  }));
  router.get("/v1/nodes/{name}", Allow::readers, server.reads([&nodes](const Control& control, const Request& request) {
    return node_response(control, requested_node(nodes, request));
  }));
  router.post("/v1/nodes/{name}/drain", Allow::administrators,
              server.writes([&nodes](Control& control, const Request& request) {
                return drain_node(control, request, requested_node(nodes, request));
              }));
  router.post("/v1/nodes/{name}/undrain", Allow::administrators,
              server.writes([&nodes](Control& control, const Request& request) {
                return undrain_node(control, request, requested_node(nodes, request));
              }));
}

}  // namespace bursar
