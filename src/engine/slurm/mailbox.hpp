#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

namespace bursar {

// Hands items from any thread to one.
template <typename Item>
class Mailbox {
 public:
  void post(Item item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(std::move(item));
    posted_.notify_one();
  }

  // All that has been posted, once there is any, or the wait is over, or `stop` is requested.
  std::vector<Item> take(const std::stop_token& stop, std::chrono::milliseconds longest_wait) {
    std::unique_lock lock{mutex_};
    posted_.wait_for(lock, stop, longest_wait, [this] { return !items_.empty(); });
    return std::exchange(items_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::vector<Item> items_;
};

}  // namespace bursar
