#include "server/access/addresses.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

using AddressBytes = std::array<std::uint8_t, 16>;
constexpr int kIpv4Bits = 32;
constexpr int kIpv6Bits = 128;

std::optional<std::uint16_t> small_number(std::string_view text) {
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

std::optional<AddressBytes> address_bytes(const std::string& address) {
  const std::string ipv6 = address.contains(':') ? address : "::ffff:" + address;
  AddressBytes bytes{};
  if (!address.contains(':') && !address.contains('.')) return std::nullopt;
  return ::inet_pton(AF_INET6, ipv6.c_str(), bytes.data()) == 1 ? std::optional{bytes} : std::nullopt;
}

}  // namespace

bool ListenAddress::is_beyond_loopback() const {
  return address_bytes(host) && !Subnet::parse("127.0.0.0/8").contains(host) && !Subnet::parse("::1").contains(host);
}

ListenAddress parse_listen_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = small_number(has_host ? text.substr(colon + 1) : text);
  std::string_view host = has_host ? text.substr(0, colon) : "127.0.0.1";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || host.contains('/') || (host.contains(':') && !bracketed)) {
    throw InputError{
        fmt::format("{} is not an address to listen on; write HOST:PORT, as in 127.0.0.1:8470", in_quotes(text))};
  }
  if (bracketed) host = host.substr(1, host.size() - 2);
  return {.host = host.empty() ? "0.0.0.0" : std::string{host}, .port = *port};
}

Subnet Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = address_bytes(std::string{text.substr(0, slash)});
  const int width = text.contains(':') ? kIpv6Bits : kIpv4Bits;
  const int prefix = slash == std::string_view::npos ? width : small_number(text.substr(slash + 1)).value_or(0);
  if (!base || prefix == 0 || prefix > width) {
    throw InputError{
        fmt::format("{} is not an address or a subnet; write it as 10.0.0.5 or 10.0.0.0/24", in_quotes(text))};
  }
  Subnet subnet;
  subnet.base_ = *base;
  subnet.prefix_bits_ = prefix + kIpv6Bits - width;
  return subnet;
}

bool Subnet::contains(const std::string& address) const {
  const auto bytes = address_bytes(address);
  if (!bytes) return false;
  for (int bit = 0; bit < prefix_bits_; bit += 8) {
    const int ignored_bits = 8 - std::min(8, prefix_bits_ - bit);
    if ((bytes->at(bit / 8) ^ base_.at(bit / 8)) >> ignored_bits != 0) return false;
  }
  return true;
}

}  // namespace bursar
