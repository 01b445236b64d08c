#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/framework/command.hpp"

namespace bursar {

// On a machine that has joined a cluster: its server's URL, and perhaps a fingerprint after it.
inline constexpr std::string_view kClusterServerFile = "/etc/bursar/server";

// Where a server is, and how to prove who we are to it.
struct Endpoint {
  std::string address;  // As a person would write it.
  std::string socket;   // A Unix socket's path; empty for a URL.
  std::string host;
  std::string port;
  std::string prefix;  // The URL's path, for a server behind a proxy.
  bool tls = false;
  std::string ca_file;
  std::string fingerprint;  // If set, the SHA-256 in hex of the one certificate to accept, whoever signed it.
  std::string token;

  [[nodiscard]] std::string authority() const;  // HOST:PORT
};

// Reads unix:PATH, a socket's or a state folder's path, or an http or https URL.
Endpoint parse_endpoint(std::string_view address);

// By the options, then the environment, then the person's own server, the cluster's and the machine's.
Endpoint find_endpoint(const Arguments& arguments);

// Where `serve` keeps its state unless told: /var/lib/bursar for root, else ~/.local/state/bursar.
std::filesystem::path default_state_folder();

}  // namespace bursar
