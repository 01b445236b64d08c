#include "server/webhooks/address.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/url/parse.hpp>

#include "formats/text.hpp"

namespace bursar {

std::optional<WebhookAddress> WebhookAddress::parse(std::string_view url) {
  const auto parsed = boost::urls::parse_uri(url);
  if (!parsed || parsed->has_userinfo() || parsed->has_fragment()) return std::nullopt;
  const std::string scheme = lowercase(std::string{parsed->scheme()});
  const std::string host = lowercase(std::string{parsed->encoded_host()});
  if ((scheme != "http" && scheme != "https") || host.empty() || host.contains('%')) return std::nullopt;

  const int usual_port = scheme == "https" ? 443 : 80;
  const int port = parsed->has_port() ? parsed->port_number() : usual_port;
  if (port == 0) return std::nullopt;
  WebhookAddress address{.origin = fmt::format("{}://{}:{}", scheme, host, port), .has_query = parsed->has_query()};
  for (std::string segment : parsed->segments()) {
    const bool may_climb = segment.starts_with("..") || segment.find_first_of("/\\%") != std::string::npos;
    if (may_climb || segment == ".") return std::nullopt;
    address.path.push_back(std::move(segment));
  }
  if (!address.path.empty() && address.path.back().empty()) address.path.pop_back();
  return address;
}

bool WebhookAddress::covers(const WebhookAddress& other) const {
  return origin == other.origin && std::ranges::mismatch(path, other.path).in1 == path.end();
}

}  // namespace bursar
