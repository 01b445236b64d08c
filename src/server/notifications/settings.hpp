#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/yaml.hpp"
#include "server/notifications/address.hpp"

namespace bursar {

inline constexpr std::string_view kUrlNotAllowed =
    "webhooks may not go to that address: use one under webhooks.allow, or ask an administrator to add it";

// The sections `webhooks` and `mail`.
struct NotificationSettings {
  std::vector<WebhookAddress> allowed_urls;
  std::vector<std::string> sendmail;  // A program and its first arguments; empty if the machine has none.
  std::string from;
  std::string domain;                        // For an address that is only a name.
  std::vector<std::string> allowed_domains;  // Empty for any.

  // Why nothing may be sent there. It never repeats a URL, which is often a secret.
  [[nodiscard]] std::optional<std::string> objection_to(std::string_view address) const;
  [[nodiscard]] std::string full_address(std::string_view address) const;
};

NotificationSettings read_notification_settings(const YamlSection& root);

}  // namespace bursar
