#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace bursar {

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] bool is_beyond_loopback() const;  // False for a name, which is only resolved when the server listens.

  bool operator==(const ListenAddress&) const = default;
};

// Reads HOST:PORT, [::1]:PORT, :PORT for every address, or PORT alone for loopback.
ListenAddress parse_listen_address(std::string_view text);

// A range of IP addresses, such as 10.0.0.0/24, or just one.
class Subnet {
 public:
  static Subnet parse(std::string_view text);

  [[nodiscard]] bool contains(const std::string& address) const;

 private:
  std::array<std::uint8_t, 16> base_{};  // IPv4 is held as IPv6 maps it.
  int prefix_bits_ = 0;
};

}  // namespace bursar
