#include "server/status.hpp"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "os/version.hpp"
#include "server/control/loop.hpp"
#include "server/server.hpp"
#include "server/shadow.hpp"

namespace bursar {
namespace {

json::value trouble_json(const std::string& trouble) { return trouble.empty() ? json::value{} : json::value(trouble); }

std::string_view role_of(const LoopCondition& condition) { return condition.leader ? "leader" : "standby"; }

json::object cluster_json(const Control& control, const Cluster& cluster, const std::vector<NodeStatus>& nodes) {
  const auto count = std::ranges::count(nodes, cluster.name, [](const NodeStatus& node) { return node.spec.cluster; });
  const GpuAccount gpus = count > 0 ? control.scheduler().gpu_account(cluster.name) : GpuAccount{};
  return {{"name", cluster.name},
          {"engine", cluster.engine_name},
          {"synced", cluster.synced},
          {"trouble", trouble_json(cluster.condition.trouble)},
          {"notes", json_strings(cluster.condition.notes)},
          {"nodes", count},
          {"gpus", json::object{{"capacity", gpus.capacity},
                                {"funded", gpus.funded},
                                {"free", gpus.free},
                                {"held_by_others", gpus.held_by_others},
                                {"idle", gpus.idle},
                                {"out_of_service", gpus.out_of_service},
                                {"queued", gpus.queued}}}};
}

json::object job_counts_json(const Control* control) {
  const auto in = [&](JobState state) {
    const auto state_of = [](const auto& each) { return each.second.state; };
    return control == nullptr ? 0 : std::ranges::count(control->live_jobs(), state, state_of);
  };
  return {{"queued", in(JobState::queued)}, {"running", in(JobState::running)}, {"stopping", in(JobState::stopping)}};
}

// `control` is null when there is nothing to read.
json::object status_json(Server& server, const Control* control, Time started) {
  const LoopCondition condition = server.loop().condition();
  std::vector<std::string> warnings;
  if (!condition.trouble.empty())
    warnings.emplace_back("nothing new is accepted until the store works; running jobs go on");
  json::array clusters;
  std::vector<std::string> notes = standing_notes(server);
  if (control != nullptr) {
    if (server.options().shadow) append_differences(notes, *control);
    const std::vector<NodeStatus> nodes = control->scheduler().nodes();
    for (const auto& [name, cluster] : control->clusters()) {
      clusters.push_back(cluster_json(*control, cluster, nodes));
      if (!cluster.clash.empty()) warnings.push_back(cluster.clash);
    }
    server.observers().alert(*control, warnings);
  }
  return {
      {"version", version_text()},
      {"now", server.clock().text(server.clock().now())},
      {"started_at", json_time(started)},
      {"role", role_of(condition)},
      {"shadow", server.options().shadow},
      {"window_seconds", json_seconds(server.settings()->policy.window)},
      {"store", json::object{{"kind", server.store_address().kind()}, {"trouble", trouble_json(condition.trouble)}}},
      {"jobs", job_counts_json(control)},
      {"clusters", std::move(clusters)},
      {"notes", json_strings(notes)},
      {"warnings", json_strings(warnings)}};
}

// A standby is healthy, but a load balancer that asks with ?leader is told to look elsewhere.
Response health(const LoopCondition& condition, const Request& request) {
  if (!condition.trouble.empty()) return problem_response(HttpStatus::unavailable, "the store is failing");
  if (!condition.leader && request.flag("leader"))
    return problem_response(HttpStatus::unavailable, "this is a standby");
  return json_response(json::object{{"status", "ok"}, {"role", role_of(condition)}});
}

}  // namespace

std::vector<std::string> standing_notes(const Server& server) {
  const auto runs_processes = [](const ClusterSettings& cluster) { return cluster.engine != "kubernetes"; };
  if (server.options().shadow) return {"shadow mode: this server watches, and changes nothing"};
  if (geteuid() != 0 && std::ranges::any_of(server.settings()->clusters, runs_processes)) {
    return {"this server is not root, so it runs jobs only for its own user"};
  }
  return {};
}

void install_status(Server& server) {
  const Time started = server.clock().to_wall(server.clock().now());
  server.router().get("/v1/status", Allow::readers, [&server, started](const Request& /*request*/, const Reply& reply) {
    if (!server.loop().condition().leader) {
      reply.json(status_json(server, nullptr, started));
      return;
    }
    server.read(reply, [&server, started, reply](const Control& control) {
      reply.json(status_json(server, &control, started));
    });
  });
  server.router().get("/healthz", Allow::anyone, [&server](const Request& request, const Reply& reply) {
    reply.send(health(server.loop().condition(), request));
  });
}

}  // namespace bursar
