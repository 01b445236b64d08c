#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "engine/kubernetes/client/api.hpp"

namespace bursar::kube {

// Threads that each have a connection. Tasks with the same key run one at a time, in order. What is still queued when
// it is destroyed is dropped.
class KeyedExecutor {
 public:
  using Task = std::function<void(Connection&)>;

  KeyedExecutor(ApiIdentity& identity, int size);
  void post(std::string key, Task task);

 private:
  struct Queued {
    std::string key;
    Task task;
  };

  void work(ApiIdentity& identity, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Queued> queue_;
  std::set<std::string> busy_;
  std::vector<std::jthread> threads_;
};

}  // namespace bursar::kube
