#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

namespace bursar {

struct Delivery {
  std::string url;
  std::string body;
};

// Posts to one receiver, in order, on a thread of its own: a slow receiver delays nobody else.
// A delivery is tried a few times and then dropped, as are those still waiting when the server stops.
class WebhookSender {
 public:
  explicit WebhookSender(std::string origin);

  void send(Delivery delivery);

  // Why the last delivery was dropped; empty if it arrived.
  [[nodiscard]] std::string trouble() const;

 private:
  void work(const std::stop_token& stop);

  std::string origin_;  // For messages, since the rest of a webhook's URL is often its secret.
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Delivery> waiting_;
  std::string trouble_;
  std::jthread thread_;
};

}  // namespace bursar
