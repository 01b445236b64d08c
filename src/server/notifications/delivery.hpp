#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "net/web_client.hpp"
#include "server/notifications/records.hpp"
#include "server/notifications/settings.hpp"

namespace bursar {

struct DeliveryFailure {
  std::string cause;
  bool worth_retrying = false;
  Duration pause{};  // That the receiver asked for.
};

// One try to post or mail a message. It blocks.
std::optional<DeliveryFailure> deliver(const NotificationSettings& settings, WebClient& client,
                                       const std::string& address, const StoredMessage& message,
                                       const std::stop_token& stop);

}  // namespace bursar
