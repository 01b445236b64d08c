#include "server/webhooks/webhook_sender.hpp"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "net/web_client.hpp"
#include "os/log.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMostDeliveriesWaiting = 10'000;
constexpr int kDeliveryAttempts = 4;
constexpr std::chrono::milliseconds kFirstDeliveryPause{500};  // It quadruples: 0.5 s, 2 s, 8 s.

struct DeliveryOutcome {
  std::string failure;
  bool worth_retrying = false;
};

DeliveryOutcome deliver(WebClient& client, const Delivery& delivery, const std::stop_token& stop) {
  const auto reply = client.send({.method = "POST",
                                  .url = delivery.url,
                                  .headers = {"Content-Type: application/json"},
                                  .body = delivery.body,
                                  .timeout = std::chrono::seconds{10},
                                  .max_reply_bytes = std::size_t{1} << 20,
                                  .stop = stop});
  if (!reply) return {.failure = reply.error(), .worth_retrying = true};
  if (reply->ok()) return {};
  return {.failure = fmt::format("it answered {}", reply->status),
          .worth_retrying = reply->status >= 500 || reply->status == 429};
}

}  // namespace

WebhookSender::WebhookSender(std::string origin)
    : origin_{std::move(origin)}, thread_{[this](const std::stop_token& stop) { work(stop); }} {}

void WebhookSender::send(Delivery delivery) {
  const std::scoped_lock lock{mutex_};
  if (waiting_.size() >= kMostDeliveriesWaiting) {
    trouble_ = "it is too slow for the number of events";
    return;
  }
  waiting_.push_back(std::move(delivery));
  wake_.notify_one();
}

std::string WebhookSender::trouble() const {
  const std::scoped_lock lock{mutex_};
  return trouble_;
}

void WebhookSender::work(const std::stop_token& stop) {
  WebClient client;
  std::unique_lock lock{mutex_};
  while (wake_.wait(lock, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    const Delivery delivery = std::move(waiting_.front());
    waiting_.pop_front();
    DeliveryOutcome outcome;
    auto pause = kFirstDeliveryPause;
    for (int attempt = 1; !stop.stop_requested(); ++attempt, pause *= 4) {
      lock.unlock();
      outcome = deliver(client, delivery, stop);
      lock.lock();
      if (!outcome.worth_retrying || attempt == kDeliveryAttempts) break;
      wake_.wait_for(lock, stop, pause, [] { return false; });
    }
    trouble_ = outcome.failure;
    if (!trouble_.empty()) log_warning("a webhook to {} was dropped: {}", origin_, trouble_);
  }
}

}  // namespace bursar
