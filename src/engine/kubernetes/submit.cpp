#include "engine/kubernetes/submit.hpp"

#include <fmt/core.h>

#include <chrono>

#include "engine/kubernetes/client/permission.hpp"
#include "engine/kubernetes/protocol/manifest.hpp"

namespace bursar::kube {
namespace {

// Finding it there already is as good as creating it.
Answer create(Connection& connection, const std::string& path, const json::value& object) {
  Answer answer = connection.post(path, to_text(object));
  if (answer.status == Answer::kConflict) answer.problem.clear();
  return answer;
}

Answer try_to_create_job(Connection& connection, const EnqueueOrder& order, const std::string& ns,
                         const std::string& gpu_resource, const KubernetesSettings& settings) {
  if (!order.administrator) {
    Answer permission = ask_permission(connection, settings.user_prefix + order.program.person,
                                       {.verb = "create", .group = "batch", .resource = "jobs", .ns = ns});
    if (!permission.ok()) return permission;
  }
  const std::string core = fmt::format("/api/v1/namespaces/{}", ns);
  Answer base = connection.get(core + "/podtemplates/bursar");
  if (!base.ok() && base.status != Answer::kNotFound) return base;
  if (order.request.nodes > 1) {
    if (Answer service = create(connection, core + "/services", ranks_service()); !service.ok()) return service;
  }
  const json::value pod_template = base.ok() ? parse_json(base.body, kDeepestObject) : json::value{};
  return create(connection, job_kind().path(ns), job_manifest(order, Field{pod_template}["template"], gpu_resource));
}

}  // namespace

std::string create_job(Connection& connection, const EnqueueOrder& order, const std::string& ns,
                       const std::string& gpu_resource, const KubernetesSettings& settings) {
  for (;;) {
    const Answer answer = try_to_create_job(connection, order, ns, gpu_resource, settings);
    if (!answer.transient()) return answer.problem;
    if (!pause_for(std::chrono::seconds{2}, connection.stop())) return {};
  }
}

}  // namespace bursar::kube
