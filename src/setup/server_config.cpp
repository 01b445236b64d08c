#include "setup/server_config.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "formats/text.hpp"
#include "setup/layout.hpp"

namespace bursar::setup {
namespace {

// `listen` is HOST:PORT, :PORT for every address, or PORT for loopback.
std::string port_in(const std::string& listen) { return listen.substr(listen.rfind(':') + 1); }

bool is_loopback(std::string_view listen) {
  return !listen.contains(':') || listen.starts_with("127.") || listen.starts_with("localhost:") ||
         listen.starts_with("[::1]");
}

std::string without_sections(std::string_view text, const std::set<std::string, std::less<>>& keys) {
  std::string rest;
  bool inside = false;
  for (const std::string_view line : split(text.substr(0, text.find_last_not_of('\n') + 1), '\n')) {
    const bool says_nothing = trimmed(line).empty() || trimmed(line).starts_with('#');
    if (!says_nothing && !line.starts_with(' ')) inside = keys.contains(trimmed(line.substr(0, line.find(':'))));
    rest += fmt::format("{}{}\n", inside && !says_nothing ? "#" : "", line);
  }
  return rest;
}

bool is_for_slurm(const std::string& text) {
  try {
    const YamlSection config = YamlSection::parse(text, kServerConfig);
    return config.text("engine") == "slurm" && !config.has("local");
  } catch (const InputError&) {
    return false;
  }
}

void refuse_other_work(const YamlSection& config) {
  const std::string engine = config.text("engine").value_or("local");
  if (engine != "local" && engine != "slurm") config.refuse("engine", "this server has a cluster; use another machine");
  for (const char* key : {"clusters", "kubernetes"}) {
    if (config.has(key)) config.refuse(key, "this server has a cluster; use another machine");
  }
  const YamlSection access = config.section("access");
  if (!access.has("tls") && access.has("proxy")) {
    access.refuse("proxy", "the other machines need TLS on the proxy's port; set access.tls, and tell the proxy");
  }
}

}  // namespace

std::string config_for_cluster(const std::string& text) {
  const YamlSection config = YamlSection::parse(text, kServerConfig);
  refuse_other_work(config);
  std::set<std::string, std::less<>> replaced;
  YAML::Node added;
  if (config.text("engine") != "slurm") {
    replaced = {"engine", "local"};
    added["engine"] = "slurm";
  }
  const YamlSection access = config.section("access");
  const std::string listen = access.text("listen").value_or(std::to_string(kServerPort));
  if (is_loopback(listen) || !access.has("tls")) {
    replaced.emplace("access");
    if (!access.empty()) added["access"] = YAML::Load(text)["access"];
    if (is_loopback(listen)) added["access"]["listen"] = "0.0.0.0:" + port_in(listen);
    if (!access.has("tls")) {
      added["access"]["tls"]["certificate"] = std::string{kCertificate};
      added["access"]["tls"]["key"] = std::string{kCertificateKey};
      added["access"].remove("public_url");  // It would name http.
    }
  }
  if (replaced.empty()) return text;
  std::string changed =
      fmt::format("{}\n# From `bursar cluster init`.\n{}\n", without_sections(text, replaced), YAML::Dump(added));
  if (!is_for_slurm(changed)) {
    throw InputError{fmt::format("cannot add to {}: begin a line with each of its sections, and end it with no `...`",
                                 kServerConfig)};
  }
  return changed;
}

std::string server_url(const YamlSection& config, const std::string& address) {
  const YamlSection access = config.section("access");
  const std::string url = fmt::format("https://{}:{}", address, port_in(access.required_text("listen")));
  // An authority's certificate is for the name that browsers use.
  return certificate_file(config) == kCertificate ? url : access.text("public_url").value_or(url);
}

std::filesystem::path certificate_file(const YamlSection& config) {
  return config.section("access").section("tls").path("certificate").value_or("");
}

}  // namespace bursar::setup
