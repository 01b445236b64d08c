#include "engine/kubernetes/client/credentials.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

#include "engine/kubernetes/objects/field.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "formats/text_source.hpp"
#include "formats/yaml.hpp"
#include "os/run_program.hpp"

namespace bursar::kube {
namespace {

constexpr std::string_view kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

std::string environment_variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::string> from_base64(std::string text) {
  std::erase_if(text, [](char letter) { return letter == '\n' || letter == ' '; });
  const std::vector<unsigned char> coded{text.begin(), text.end()};
  std::vector<unsigned char> bytes(coded.size());
  const int size = EVP_DecodeBlock(bytes.data(), coded.data(), static_cast<int>(coded.size()));
  if (size < 0) return std::nullopt;
  std::string decoded{bytes.begin(), bytes.begin() + size};
  while (decoded.ends_with('\0')) decoded.pop_back();  // The padding; PEM itself has none.
  return decoded;
}

// A kubeconfig has each certificate as KEY-data, or in the file named by KEY.
std::string pem_in(const YamlSection& section, const std::string& key) {
  if (const auto data = section.text(key + "-data")) {
    const std::optional<std::string> pem = from_base64(*data);
    if (!pem) section.refuse(key + "-data", "is not base64; copy it again");
    return *pem;
  }
  const auto path = section.path(key);
  return path ? read_text_file(*path) : std::string{};
}

// As in kubectl, the first file to define a name wins.
YamlSection entry_named(const std::vector<YamlSection>& files, const std::string& kind, const std::string& name) {
  for (const YamlSection& file : files) {
    for (const YamlSection& entry : file.sections(kind + "s")) {
      if (entry.text("name") == name) return entry.section(kind);
    }
  }
  throw InputError{fmt::format("the kubeconfig has no {} {}; see `kubectl config view`", kind, in_quotes(name))};
}

void refuse_unverified(const YamlSection& cluster) {
  if (!cluster.required_text("server").starts_with("https://")) {
    cluster.refuse("server", "must start with https://, since bursar always verifies the API server");
  }
  if (cluster.flag("insecure-skip-tls-verify").value_or(false)) {
    cluster.refuse("insecure-skip-tls-verify", "bursar always verifies TLS; give certificate-authority instead");
  }
}

// The managed clusters of the clouds hand out their tokens through a program.
void ask_plugin(const YamlSection& exec, Credentials& credentials) {
  const std::string command = exec.required_text("command");
  Invocation plugin{.command = exec.texts("args")};
  plugin.command.insert(plugin.command.begin(), command.contains('/') ? exec.path("command")->string() : command);
  for (const YamlSection& variable : exec.sections("env")) {
    plugin.extra_environment.push_back(variable.required_text("name") + "=" + variable.text("value").value_or(""));
  }
  json::value request = json::object{{"apiVersion", exec.required_text("apiVersion")}, {"kind", "ExecCredential"}};
  at_path(request, "spec.interactive") = false;
  if (exec.flag("provideClusterInfo").value_or(false)) {
    at_path(request, "spec.cluster") =
        json::object{{"server", credentials.server},
                     {"tls-server-name", credentials.server_name},
                     {"certificate-authority-data", to_base64(credentials.trust.authority)},
                     {"proxy-url", credentials.proxy}};
  }
  plugin.extra_environment.push_back("KUBERNETES_EXEC_INFO=" + to_text(request));
  const ProgramResult result = run_program(plugin);
  if (!result.ok())
    exec.refuse("command", fmt::format("it failed ({}); see that kubectl can sign in", result.complaint()));

  const json::value answer = about(exec.where("command"), [&] { return parse_json(result.output); });
  const Field status = Field{answer}["status"];
  credentials.token = status["token"].text();
  if (!status["clientCertificateData"]) return;
  credentials.trust.certificate = status["clientCertificateData"].text();
  credentials.trust.key = status["clientKeyData"].text();
}

Credentials from_kubeconfig(const std::vector<YamlSection>& files, std::string context_name) {
  for (const YamlSection& file : files) {
    if (context_name.empty()) context_name = file.text("current-context").value_or("");
  }
  if (context_name.empty())
    throw InputError{"the kubeconfig has no current context; run `kubectl config use-context NAME`"};
  const YamlSection context = entry_named(files, "context", context_name);
  const YamlSection cluster = entry_named(files, "cluster", context.required_text("cluster"));
  const YamlSection user = entry_named(files, "user", context.required_text("user"));
  refuse_unverified(cluster);
  for (const char* unsupported : {"auth-provider", "as"}) {
    if (!user.has(unsupported)) continue;
    user.refuse(unsupported,
                "bursar signs in with a token, a tokenFile, a client certificate or exec; use one of those");
  }
  const auto token_file = user.path("tokenFile");
  Credentials credentials{
      .server = cluster.required_text("server"),
      .trust = {.authority = pem_in(cluster, "certificate-authority"),
                .certificate = pem_in(user, "client-certificate"),
                .key = pem_in(user, "client-key")},
      .token = std::string{trimmed(token_file ? read_text_file(*token_file) : user.text("token").value_or(""))},
      .proxy = cluster.text("proxy-url").value_or(""),
      .server_name = cluster.text("tls-server-name").value_or("")};
  if (user.has("exec")) ask_plugin(user.section("exec"), credentials);
  while (credentials.server.ends_with('/')) credentials.server.pop_back();
  return credentials;
}

Credentials from_service_account(const std::string& host) {
  const std::filesystem::path folder{kServiceAccountFolder};
  const std::string address = host.contains(':') ? "[" + host + "]" : host;
  return {.server = fmt::format("https://{}:{}", address, environment_variable("KUBERNETES_SERVICE_PORT")),
          .trust = {.authority = read_text_file(folder / "ca.crt")},
          .token = std::string{trimmed(read_text_file(folder / "token"))},
          .in_cluster = true};
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  const std::vector<unsigned char> plain{bytes.begin(), bytes.end()};
  std::vector<unsigned char> coded(plain.size() / 3 * 4 + 5);
  return {coded.begin(), coded.begin() + EVP_EncodeBlock(coded.data(), plain.data(), static_cast<int>(plain.size()))};
}

Credentials read_credentials(const KubernetesSettings& settings) {
  if (!settings.kubeconfig.empty())
    return from_kubeconfig({YamlSection::read_file(settings.kubeconfig)}, settings.context);
  std::string paths = environment_variable("KUBECONFIG");
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST");
  if (paths.empty() && !host.empty()) return from_service_account(host);
  if (paths.empty()) paths = environment_variable("HOME") + "/.kube/config";

  std::vector<YamlSection> files;
  for (const std::string& path : split_list(paths, ":")) {
    std::error_code ignored;
    if (std::filesystem::exists(path, ignored)) files.push_back(YamlSection::read_file(path));
  }
  if (files.empty())
    throw InputError{fmt::format("there is no kubeconfig at {}; set KUBECONFIG to one", in_quotes(paths))};
  return from_kubeconfig(files, settings.context);
}

}  // namespace bursar::kube
