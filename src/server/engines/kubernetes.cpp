#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "engine/kubernetes/kubernetes_engine.hpp"
#include "formats/numbers.hpp"
#include "net/web_client.hpp"
#include "server/base/common_settings.hpp"
#include "server/engines/engines.hpp"
#include "server/http/http_server.hpp"

namespace bursar {
namespace {

// The admission webhook has a port of its own, since the API server has no token and must find only the leader.
HttpsListener listen_for_reviews(const HttpsListening& listening) {
  const auto handle = [answer = listening.answer](const Request& request, const Reply& reply) {
    reply.guard([&] { reply.send({.content_type = "application/json", .body = answer(request.body)}); });
  };
  auto server = std::make_shared<HttpServer>(handle, HttpLimits{});
  const TlsFiles tls{.certificate = listening.certificate_and_key, .key = listening.certificate_and_key};
  const std::uint16_t port = server->listen(TcpListening{.host = listening.host, .port = listening.port, .tls = tls});
  server->start();
  return {.port = port, .server = std::move(server)};
}

void read_webhook_address(const YamlSection& options, KubernetesSettings& settings) {
  const std::optional<std::string> address = options.text("webhook_address");
  if (!address) return;
  const std::size_t colon = address->rfind(':');
  const std::int64_t port = colon == std::string::npos ? 0 : digits_in(address->substr(colon + 1)).value_or(0);
  if (colon == 0 || port < 1 || port > std::numeric_limits<std::uint16_t>::max())
    options.refuse("webhook_address", "must be a host and a port, such as gpus.example.org:8471");
  settings.webhook_host = address->substr(0, colon);
  settings.webhook_port = static_cast<std::uint16_t>(port);
}

void read_names(const YamlSection& options, std::string_view key, std::vector<std::string>& names) {
  if (!options.has(key)) return;
  names = options.words(key);
  if (names.empty()) options.refuse(key, "needs at least one name");
}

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
  settings.listen = listen_for_reviews;
  read_webhook_address(options, settings);
  read_names(options, "gpu_resources", settings.gpu_resources);
  read_names(options, "gpu_device_classes", settings.gpu_device_classes);
  read_names(options, "gpu_drivers", settings.gpu_drivers);
  settings.ignore_conditions = options.words("ignore_conditions");
  settings.drain_conditions = options.words("drain_conditions");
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
