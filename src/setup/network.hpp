#pragma once

// IPv4 only, as Slurm is unless it is told otherwise.

#include <cstdint>
#include <optional>
#include <string>

#include "os/fd.hpp"

namespace bursar::setup {

bool is_ipv4(const std::string& text);

// That of the interface with the default route, or else of the first that is up and is not loopback.
std::optional<std::string> own_address();

bool is_on_network(const std::string& host);  // It has an address here, and not a loopback one.

enum class PortState : std::uint8_t {
  listening,
  refused,  // By the machine itself as it seems, though a firewall can answer so too.
  blocked,
};
PortState try_port(const std::string& host, std::uint16_t port);  // Takes up to 3 s.

// So that another machine can try the port. Empty if something listens there already.
Fd listen_on(std::uint16_t port);

}  // namespace bursar::setup
