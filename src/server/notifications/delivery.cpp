#include "server/notifications/delivery.hpp"

#include <fmt/core.h>
#include <sysexits.h>

#include <chrono>

#include "formats/text.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

std::optional<DeliveryFailure> post_message(WebClient& client, const std::string& url, const StoredMessage& message,
                                            const std::stop_token& stop) {
  const auto reply =
      client.send({.method = "POST",
                   .url = url,
                   .headers = {"Content-Type: application/json", fmt::format("Idempotency-Key: {}", message.id)},
                   .body = message.body,
                   .timeout = std::chrono::seconds{10},
                   .max_reply_bytes = std::size_t{1} << 20,
                   .stop = stop});
  if (!reply) return DeliveryFailure{.cause = valid_utf8(reply.error()), .worth_retrying = true};
  if (reply->ok()) return std::nullopt;
  return DeliveryFailure{.cause = fmt::format("it answered {}", reply->status),
                         .worth_retrying = reply->status >= 500 || reply->status == 429 || reply->status == 408,
                         .pause = reply->retry_after.value_or(std::chrono::seconds{})};
}

std::optional<DeliveryFailure> mail_message(const NotificationSettings& settings, const std::string& address,
                                            const StoredMessage& message, const std::stop_token& stop) {
  Invocation sendmail{.command = settings.sendmail, .input = message.body, .output_limit = 4096, .cancel = stop};
  if (!settings.from.empty()) sendmail.command.insert(sendmail.command.end(), {"-f", settings.from});
  sendmail.command.insert(sendmail.command.end(), {"-i", "--", settings.full_address(address)});
  const ProgramResult result = run_program(sendmail);
  if (result.ok()) return std::nullopt;
  // Any other failure may be of the machine's own set-up, which an administrator can mend in time.
  const bool refused = result.exit_code == EX_DATAERR || result.exit_code == EX_NOUSER;
  return DeliveryFailure{.cause = "sendmail failed: " + terminal_safe(result.complaint()), .worth_retrying = !refused};
}

}  // namespace

std::optional<DeliveryFailure> deliver(const NotificationSettings& settings, WebClient& client,
                                       const std::string& address, const StoredMessage& message,
                                       const std::stop_token& stop) {
  // The configuration may have changed while it waited.
  if (const auto objection = settings.objection_to(address)) return DeliveryFailure{.cause = *objection};
  return is_url(address) ? post_message(client, address, message, stop)
                         : mail_message(settings, address, message, stop);
}

}  // namespace bursar
