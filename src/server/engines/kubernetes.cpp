#include <chrono>
#include <string_view>
#include <utility>

#include "engine/kubernetes/kubernetes_engine.hpp"
#include "net/web_client.hpp"
#include "server/engines/engines.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

void read_timeout(const YamlSection& options, std::string_view key, Duration& timeout) {
  timeout = options.duration(key).value_or(timeout);
  if (timeout < std::chrono::seconds{1}) options.refuse(key, "must be at least 1s");
}

}  // namespace

std::unique_ptr<Engine> make_kubernetes_engine(const Server& server, const EngineRequest& request) {
  const YamlSection& options = request.options;
  KubernetesSettings settings{.kubeconfig = options.path("kubeconfig").value_or(""),
                              .context = options.text("context").value_or(""),
                              .gpu_type_label = options.text("gpu_type_label").value_or(""),
                              .rack_label = options.text("rack_label").value_or(""),
                              .user_prefix = options.text("user_prefix").value_or(""),
                              .log_folder = server.options().state / "pod-logs" / url_escape(request.cluster),
                              .shadow = server.options().shadow,
                              .may_write = [&server] { return server.may_act(); }};
  for (std::string& condition : options.words("ignore_conditions"))
    settings.ignore_conditions.push_back(std::move(condition));
  read_timeout(options, "dead_after", settings.dead_after);
  read_timeout(options, "placement_timeout", settings.placement_timeout);
  read_timeout(options, "start_timeout", settings.start_timeout);
  settings.log_limit = options.size("log_limit").value_or(settings.log_limit);
  settings.log_retention = options.duration("log_retention").value_or(settings.log_retention);
  if (settings.log_retention <= Duration{}) options.refuse("log_retention", "must be above zero, such as 30d");
  return make_kubernetes_engine(std::move(settings));
}

}  // namespace bursar
