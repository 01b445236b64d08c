#include "engine/kubernetes/client/keyed_executor.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "os/log.hpp"

namespace bursar::kube {

KeyedExecutor::KeyedExecutor(ApiIdentity& identity, int size) {
  for (int i = 0; i < size; ++i)
    threads_.emplace_back([this, &identity](const std::stop_token& stop) { work(identity, stop); });
}

void KeyedExecutor::post(std::string key, Task task) {
  const std::scoped_lock lock{mutex_};
  queue_.push_back({.key = std::move(key), .task = std::move(task)});
  changed_.notify_one();
}

void KeyedExecutor::work(ApiIdentity& identity, const std::stop_token& stop) {
  Connection connection{identity, stop};
  const auto next = [&] {
    return std::ranges::find_if(queue_, [&](const Queued& one) { return !busy_.contains(one.key); });
  };
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [&] { return next() != queue_.end(); }) && !stop.stop_requested()) {
    const auto found = next();
    const Queued taken = std::move(*found);
    queue_.erase(found);
    busy_.insert(taken.key);
    lock.unlock();
    try {
      taken.task(connection);
    } catch (const std::exception& error) {
      log_error("a Kubernetes task for {} failed: {}", taken.key, error.what());
    }
    lock.lock();
    busy_.erase(taken.key);
    if (!queue_.empty()) changed_.notify_one();
  }
}

}  // namespace bursar::kube
