#include "setup/network.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <memory>
#include <vector>

#include "formats/text.hpp"
#include "os/error.hpp"

namespace bursar::setup {
namespace {

std::string address_text(const sockaddr* address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text.data(), text.size());
}

// The kernel lists the preferred route first.
std::string default_interface() {
  std::ifstream routes{"/proc/net/route"};
  for (std::string line; std::getline(routes, line);) {
    const std::vector<std::string> columns = split_list(line, "\t ");
    if (columns.size() > 1 && columns[1] == "00000000") return columns[0];
  }
  return {};
}

std::optional<std::string> address_of(const std::string& host) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses{found, ::freeaddrinfo};
  return address_text(found->ai_addr);
}

Fd tcp_socket() { return Fd{or_throw(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")}; }

}  // namespace

bool is_ipv4(const std::string& text) {
  in_addr address{};
  return ::inet_pton(AF_INET, text.c_str(), &address) == 1;
}

std::optional<std::string> own_address() {
  ifaddrs* first = nullptr;
  or_throw(::getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces{first, ::freeifaddrs};
  const std::string preferred = default_interface();
  std::optional<std::string> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    if ((each->ifa_flags & IFF_UP) == 0 || (each->ifa_flags & IFF_LOOPBACK) != 0) continue;
    if (each->ifa_name == preferred) return address_text(each->ifa_addr);
    if (!found) found = address_text(each->ifa_addr);
  }
  return found;
}

bool is_on_network(const std::string& host) {
  const std::optional<std::string> address = address_of(host);
  return address && !address->starts_with("127.") && address != "0.0.0.0";
}

PortState try_port(const std::string& host, std::uint16_t port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  if (::inet_pton(AF_INET, address_of(host).value_or("").c_str(), &address.sin_addr) != 1) return PortState::blocked;
  const Fd stream = tcp_socket();
  const timeval patience{.tv_sec = 3};
  ::setsockopt(stream.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (::connect(stream.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return PortState::listening;
  }
  return errno == ECONNREFUSED ? PortState::refused : PortState::blocked;
}

Fd listen_on(std::uint16_t port) {
  const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(port)};
  Fd listener = tcp_socket();
  const int on = 1;
  ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) != 0) return {};
  or_throw(::listen(listener.get(), 1), "listen");
  return listener;
}

}  // namespace bursar::setup
