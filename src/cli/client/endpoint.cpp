#include "cli/client/endpoint.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "formats/input_error.hpp"

namespace bursar {
namespace {

constexpr std::string_view kSystemStateFolder = "/var/lib/bursar";
constexpr std::string_view kSocketName = "bursar.sock";

std::optional<std::string> variable(const char* name) {
  const char* const value = secure_getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> option_or_variable(const Arguments& arguments, std::string_view option, const char* name) {
  return arguments.has(option) ? arguments.value(option) : variable(name);
}

bool fits_in_header(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

[[noreturn]] void refuse_address(std::string_view address) {
  throw InputError(fmt::format("'{}' is not a server's address: write unix:PATH or https://HOST:PORT", address));
}

Endpoint socket_endpoint(std::filesystem::path path) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(path, unreadable)) path /= kSocketName;
  return {.address = "unix:" + path.string(), .socket = path.string()};
}

Endpoint url_endpoint(std::string_view address) {
  Endpoint endpoint{.address = std::string{address}, .tls = address.starts_with("https://")};
  const std::string_view rest = address.substr(address.find("://") + 3);
  std::string_view host = rest.substr(0, rest.find('/'));
  endpoint.prefix = rest.substr(host.size());
  while (endpoint.prefix.ends_with('/')) endpoint.prefix.pop_back();

  endpoint.port = endpoint.tls ? "443" : "80";
  if (const auto colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    endpoint.port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  endpoint.host = host;

  const bool numbered = !endpoint.port.empty() && endpoint.port.size() <= 5 &&
                        endpoint.port.find_first_not_of("0123456789") == std::string::npos;
  if (host.empty() || !numbered || std::stoi(endpoint.port) > 65535 || !fits_in_header(address) ||
      rest.find_first_of("@?#") != std::string_view::npos) {
    refuse_address(address);
  }
  return endpoint;
}

std::optional<Endpoint> cluster_endpoint() {
  std::ifstream file{std::filesystem::path{kClusterServerFile}};
  std::string url;
  if (!(file >> url)) return std::nullopt;
  Endpoint endpoint = about(std::string{kClusterServerFile}, [&] { return parse_endpoint(url); });
  file >> endpoint.fingerprint;
  return endpoint;
}

// A person's own server comes before the cluster's, and that before the machine's.
Endpoint default_endpoint() {
  const std::filesystem::path own = default_state_folder() / kSocketName;
  const std::filesystem::path shared = std::filesystem::path{kSystemStateFolder} / kSocketName;
  std::error_code unreadable;
  if (own != shared && std::filesystem::exists(own, unreadable)) return socket_endpoint(own);
  if (std::optional<Endpoint> cluster = cluster_endpoint()) return *std::move(cluster);
  return socket_endpoint(std::filesystem::exists(shared, unreadable) ? shared : own);
}

std::string find_token(const Arguments& arguments) {
  std::string token = arguments.has("token-file") ? "" : variable("BURSAR_TOKEN").value_or("");
  if (const auto path = option_or_variable(arguments, "token-file", "BURSAR_TOKEN_FILE"); path && token.empty()) {
    std::ifstream file{*path};
    if (!(file >> token)) throw InputError(fmt::format("cannot read a token from {}: check the file's path", *path));
  }
  if (!fits_in_header(token)) throw InputError("the token has spaces or odd characters in it: copy it again");
  return token;
}

}  // namespace

std::string Endpoint::authority() const {
  if (!socket.empty()) return "localhost";
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

Endpoint parse_endpoint(std::string_view address) {
  if (address.starts_with("http://") || address.starts_with("https://")) return url_endpoint(address);
  std::string_view path = address;
  if (path.starts_with("unix:")) {
    path.remove_prefix(path.starts_with("unix:///") ? 7 : 5);
  } else if (!path.starts_with('/') && !path.starts_with('.')) {
    refuse_address(address);
  }
  if (path.empty()) refuse_address(address);
  return socket_endpoint(path);
}

Endpoint find_endpoint(const Arguments& arguments) {
  const auto address = option_or_variable(arguments, "server", "BURSAR_SERVER");
  Endpoint endpoint = address ? parse_endpoint(*address) : default_endpoint();
  if (endpoint.socket.empty()) {
    endpoint.token = find_token(arguments);
    endpoint.ca_file = option_or_variable(arguments, "ca-file", "BURSAR_CA_FILE").value_or("");
  }
  return endpoint;
}

std::filesystem::path default_state_folder() {
  if (geteuid() == 0) return kSystemStateFolder;
  if (const auto state = variable("XDG_STATE_HOME")) return std::filesystem::path{*state} / "bursar";
  if (const auto home = variable("HOME")) return std::filesystem::path{*home} / ".local/state/bursar";
  return kSystemStateFolder;
}

}  // namespace bursar
