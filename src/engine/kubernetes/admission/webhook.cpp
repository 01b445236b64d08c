#include "engine/kubernetes/admission/webhook.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>

#include "engine/kubernetes/admission/certificate.hpp"
#include "engine/kubernetes/admission/mutation.hpp"
#include "os/fd.hpp"

namespace bursar::kube {
namespace {

constexpr const char* kConfiguration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bursar";
constexpr Duration kCheckEvery = std::chrono::seconds{5};
constexpr std::uint16_t kPortInPod = 8471;

std::string review(const std::string& body, GpuResources gpus) {
  const json::value asked = parse_json(body, kDeepestObject);
  const Field request = Field{asked}["request"];
  json::value answer = json::object{{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}};
  at_path(answer, "response") = json::object{{"uid", request["uid"].view()},
                                             {"allowed", true},
                                             {"patchType", "JSONPatch"},
                                             {"patch", to_base64(to_text(mutation_for(request, gpus)))}};
  return to_text(answer);
}

struct Endpoint {
  HttpsListener listener;
  std::string authority;  // As in caBundle.
  std::string url;        // Empty if it is reached through the Service.
};

Endpoint open_endpoint(const KubernetesSettings& settings, const std::string& local_address, Field service) {
  const bool by_service = service && settings.webhook_host.empty();
  const std::string host = settings.webhook_host.empty() ? local_address : settings.webhook_host;
  const Certificate made = make_certificate(
      by_service ? fmt::format("{}.{}.svc", service["name"].view(), service["namespace"].view()) : host);
  const Fd file = memory_file(made.certificate + made.key);
  Endpoint endpoint{
      .listener = settings.listen(
          {.host = settings.webhook_host.empty() ? local_address : std::string{},
           .port = by_service ? kPortInPod : settings.webhook_port,
           .certificate_and_key = fmt::format("/proc/self/fd/{}", file.get()),
           .answer = [&settings](const std::string& body) { return review(body, settings.gpu_resources); }}),
      .authority = to_base64(made.certificate)};
  if (!by_service)
    endpoint.url = fmt::format("https://{}:{}/", host.contains(':') ? "[" + host + "]" : host, endpoint.listener.port);
  return endpoint;
}

// Returns the problem, if there is one.
std::string keep_registered(ApiIdentity& identity, Connection& connection, std::optional<Endpoint>& endpoint) {
  const Answer answer = connection.get(kConfiguration);
  if (!answer.ok()) return answer.status == Answer::kNotFound ? "" : answer.problem;
  const json::value configuration = parse_json(answer.body, kDeepestObject);
  for (const Field webhook : Field{configuration}["webhooks"].items()) {
    const Field client = webhook["clientConfig"];
    const Field service = identity.credentials(false)->in_cluster ? client["service"] : Field{};
    if (!endpoint) endpoint = open_endpoint(identity.settings(), answer.local_address, service);
    if (client["caBundle"].view() == endpoint->authority && client["url"].view() == endpoint->url) continue;

    json::object wanted{{"caBundle", endpoint->authority}};
    if (!endpoint->url.empty()) {
      wanted["url"] = endpoint->url;
      wanted["service"] = nullptr;
    }
    json::value patch;
    at_path(patch, "webhooks")
        .emplace_array()
        .push_back(json::object{{"name", webhook["name"].view()}, {"clientConfig", wanted}});
    const Answer patched = connection.send({.method = "PATCH",
                                            .path = kConfiguration,
                                            .content_type = "application/strategic-merge-patch+json",
                                            .body = to_text(patch)});
    if (!patched.ok()) return patched.problem;
  }
  return {};
}

}  // namespace

void serve_webhook(ApiIdentity& identity, const std::stop_token& stop,
                   const std::function<void(const std::string&)>& troubled) {
  Connection connection{identity, stop};
  std::optional<Endpoint> endpoint;
  std::string told;
  for (bool going = true; going; going = pause_for(kCheckEvery, stop)) {
    std::string problem;
    try {
      problem = keep_registered(identity, connection, endpoint);
    } catch (const std::exception& error) {
      problem = error.what();
    }
    if (std::exchange(told, problem) != problem) troubled(problem.empty() ? "" : "the admission webhook: " + problem);
  }
}

}  // namespace bursar::kube
