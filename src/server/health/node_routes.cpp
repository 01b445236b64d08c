#include "server/health/node_routes.hpp"

#include <fmt/format.h>

#include <ranges>
#include <vector>

#include "formats/text.hpp"
#include "formats/times.hpp"
#include "os/log.hpp"
#include "server/health/node_json.hpp"
#include "server/http/paging.hpp"
#include "server/runtime/period.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestDrainReason = 500;

// As NAME, or as CLUSTER:NAME.
NodeState& requested_node(const Context& context, NodeStates& nodes, const Request& request) {
  const std::string_view name = request.parameter("name");
  std::vector<NodeState*> found;
  for (const std::string& cluster : context.clusters() | std::views::keys) {
    const std::size_t prefix = name.starts_with(cluster + ':') ? cluster.size() + 1 : 0;
    if (NodeState* node = nodes.find({cluster, name.substr(prefix)})) found.push_back(node);
  }
  if (found.size() == 1) return *found.front();
  if (found.empty()) {
    throw HttpError{HttpStatus::not_found,
                    fmt::format("there is no node {}; `bursar nodes` lists them", in_quotes(name))};
  }
  throw InputError{fmt::format("several clusters have a node {}: write {}", in_quotes(name),
                               fmt::join(found | std::views::transform(&NodeState::label), " or "))};
}

Response node_response(const JobContext& context, const NodeState& node) {
  const NodeStatus status = context.scheduler().node(node.ref()).value();
  return json_response(node_json(context, status, node.health, last_samples(context.db(), context.now())));
}

Response list_nodes(const JobContext& context, const Request& request, const NodeStates& nodes) {
  const std::string cluster = requested_cluster(context, request);
  const LastSamples samples = last_samples(context.db(), context.now());
  json::array items;
  for (const NodeStatus& status : context.scheduler().nodes()) {
    if (!cluster.empty() && status.spec.cluster != cluster) continue;
    items.emplace_back(
        node_json(context, status, nodes.all().at({status.spec.cluster, status.spec.name}).health, samples));
  }
  return page_of(std::move(items), requested_page(request));
}

void refuse_drains_in_shadow(const Context& context, const NodeState& node) {
  if (!context.shadow(node.cluster)) return;
  throw HttpError{HttpStatus::conflict, "in shadow mode bursar changes nothing; use the engine's own commands"};
}

OperatorDrain requested_drain(const Context& context, const Request& request, const JsonFields& body) {
  const std::string reason{trimmed(body.text("reason").value_or(""))};
  if (reason.size() > kLongestDrainReason) body.refuse("reason", "is over 500 bytes; shorten it");
  OperatorDrain drain{.person = request.caller.person, .reason = terminal_safe(reason), .since = context.now()};
  if (const std::optional<Time> by = body.time("by")) {
    drain.by = context.clock().from_wall(*by);
    if (*drain.by <= context.now()) {
      throw InputError{fmt::format("{} has passed; give a later time, or none to drain from now", format_time(*by))};
    }
  }
  if (body.flag("now") == true) {
    if (drain.by) throw InputError{"a drain is either --now or --by a time; give one of them"};
    if (reason.empty()) throw InputError{"--now breaks the jobs' protection, so it needs a --reason for their owners"};
  }
  return drain;
}

Response drain_node(JobContext& context, const Request& request, NodeState& node) {
  const json::object object = request.json();
  const JsonFields body{object};
  body.allow_only({"reason", "by", "now"});
  const OperatorDrain drain = requested_drain(context, request, body);
  refuse_drains_in_shadow(context, node);
  if (drain.by && node.health.drained_by_operator(context.now())) {
    throw HttpError{
        HttpStatus::conflict,
        fmt::format("node {0} is drained already; to use it until then, `bursar undrain {0}` first", node.label)};
  }

  log_info("{} drains node {}", drain.person, node.label);
  if (body.flag("now") == true) {
    const NodeStatus status = context.scheduler().node(node.ref()).value();
    for (const JobId job : status.jobs) {
      context.scheduler().stop(job, {.cause = StopCause::administrator, .note = drain.reason}, true);
    }
  }
  node.health.drain = drain;
  apply_health(context, node);
  return node_response(context, node);
}

Response undrain_node(JobContext& context, const Request& request, NodeState& node) {
  request.refuse_body();
  refuse_drains_in_shadow(context, node);
  if (node.health.at_stage(FaultStage::repairing)) {
    throw HttpError{HttpStatus::conflict,
                    fmt::format("the repair of node {} is running; try again when it has ended", node.label)};
  }
  log_info("{} undrains node {}", request.caller.person, node.label);
  node.health.undrain();
  node.saw_person = true;
  apply_health(context, node);
  if (node.health.engine_service != Service::up) {
    context.order(node.cluster, [name = node.name](Engine& engine) { engine.resume(name); });
  }
  return node_response(context, node);
}

}  // namespace

void add_node_routes(Router& router, Tasks& tasks, NodeStates& nodes) {
  router.get("/v1/nodes", Allow::readers, tasks.reads([&nodes](const JobContext& context, const Request& request) {
    return list_nodes(context, request, nodes);
  }));
  router.get("/v1/nodes/{name}", Allow::readers,
             tasks.reads([&nodes](const JobContext& context, const Request& request) {
               return node_response(context, requested_node(context, nodes, request));
             }));
  router.post("/v1/nodes/{name}/drain", Allow::administrators,
              tasks.writes([&nodes](JobContext& context, const Request& request) {
                return drain_node(context, request, requested_node(context, nodes, request));
              }));
  router.post("/v1/nodes/{name}/undrain", Allow::administrators,
              tasks.writes([&nodes](JobContext& context, const Request& request) {
                return undrain_node(context, request, requested_node(context, nodes, request));
              }));
}

}  // namespace bursar
