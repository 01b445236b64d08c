#include "server/notifications/address.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>
#include <utility>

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
  WebhookAddress address{
      .origin = fmt::format("{}://{}:{}", scheme, host, port), .host = host, .has_query = parsed->has_query()};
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

bool is_mail_address(std::string_view address) {
  constexpr std::size_t kLongest = 254;
  const std::vector<std::string_view> parts = split(address, '@');
  const auto is_plain = [](std::string_view part) {
    const auto fits = [](char each) {
      return is_letter(each) || is_digit(each) || std::string_view{"._+-'"}.contains(each);
    };
    return !part.empty() && !part.starts_with('-') && !part.starts_with('.') && std::ranges::all_of(part, fits);
  };
  return address.size() <= kLongest && !parts.empty() && parts.size() <= 2 && std::ranges::all_of(parts, is_plain);
}

MessageFormat usual_format(std::string_view address) {
  constexpr auto kDomains = std::to_array<std::pair<std::string_view, MessageFormat>>({
      {".hooks.slack.com", MessageFormat::slack},
      {".discord.com", MessageFormat::discord},
      {".discordapp.com", MessageFormat::discord},
      {".webhook.office.com", MessageFormat::teams},
      {".logic.azure.com", MessageFormat::teams},
      {".api.powerplatform.com", MessageFormat::teams},
  });
  if (!is_url(address)) return MessageFormat::mail;
  const std::string host = '.' + WebhookAddress::parse(address).value_or(WebhookAddress{}).host;
  for (const auto& [domain, format] : kDomains) {
    if (host.ends_with(domain)) return format;
  }
  return MessageFormat::json;
}

}  // namespace bursar
