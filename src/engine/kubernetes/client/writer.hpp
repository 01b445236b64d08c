#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>

#include "engine/kubernetes/client/keyed_executor.hpp"
#include "engine/kubernetes/protocol/writes.hpp"

namespace bursar::kube {

// Sends writes, in order for each object. The protocol asks for a write until it sees the effect, so this drops the
// repeats of one that is on its way or has just been sent, and never retries by itself.
class Writer {
 public:
  // `troubled` is told of each change in what keeps writes from working; empty when they work again.
  Writer(ApiIdentity& identity, std::function<void(std::string)> troubled);

  void send(Write write);
  void post(Remark remark);

 private:
  void deliver(Connection& connection, const Write& write, const std::string& key);
  void deliver_waiting(Connection& connection, const std::string& uid);

  std::function<void(std::string)> troubled_;
  std::mutex mutex_;
  std::unordered_map<std::string, Time> not_before_;  // By the write's whole text.
  std::unordered_map<std::string, Remark> waiting_;   // The latest for each workload, by uid.
  std::string trouble_;
  Time swept_at_;
  KeyedExecutor writers_;
  KeyedExecutor remarkers_;
  KeyedExecutor slow_remarkers_;
};

}  // namespace bursar::kube
