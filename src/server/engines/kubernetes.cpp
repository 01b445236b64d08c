#include <utility>

#include "engine/kubernetes/kubernetes_engine.hpp"
#include "net/web_client.hpp"
#include "server/base/common_settings.hpp"
#include "server/engines/engines.hpp"

namespace bursar {
namespace {

std::unique_ptr<Engine> configured_kubernetes_engine(const EngineRequest& request) {
  const YamlSection& options = request.options;
  KubernetesSettings settings{.kubeconfig = readable_file(options, "kubeconfig"),
                              .context = options.text("context").value_or(""),
                              .gpu_type_label = options.text("gpu_type_label").value_or(""),
                              .rack_label = options.text("rack_label").value_or(""),
                              .user_prefix = options.text("user_prefix").value_or(""),
                              .log_folder = request.server.state / "pod-logs" / url_escape(request.cluster),
                              .shadow = request.shadow,
                              .may_write = request.may_act};
  for (std::string& condition : options.words("ignore_conditions"))
    settings.ignore_conditions.push_back(std::move(condition));
  read_period(options, "dead_after", settings.dead_after);
  read_period(options, "placement_timeout", settings.placement_timeout);
  read_period(options, "start_timeout", settings.start_timeout);
  settings.log_limit = options.size("log_limit").value_or(settings.log_limit);
  settings.log_retention = options.duration("log_retention").value_or(settings.log_retention);
  if (settings.log_retention <= Duration{}) options.refuse("log_retention", "must be above zero, such as 30d");
  return make_kubernetes_engine(std::move(settings));
}

}  // namespace

EngineKind kubernetes_engine_kind() {
  return {
      .name = "kubernetes", .abilities = {.own_queue = true, .containers = true}, .make = configured_kubernetes_engine};
}

}  // namespace bursar
