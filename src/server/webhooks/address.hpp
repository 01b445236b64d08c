#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// An http or https URL, in the parts by which it is allowed.
struct WebhookAddress {
  std::string origin;             // Scheme, host and port, in one spelling.
  std::vector<std::string> path;  // Its decoded segments.
  bool has_query = false;

  // Empty for anything that a client or a receiver might read as another address than we do.
  static std::optional<WebhookAddress> parse(std::string_view url);

  // The same origin, and the same path or one below it.
  [[nodiscard]] bool covers(const WebhookAddress& other) const;
};

}  // namespace bursar
