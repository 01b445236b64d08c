#pragma once

#include <condition_variable>
#include <expected>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "engine/kubernetes/client/keyed_executor.hpp"
#include "engine/kubernetes/protocol/tracked.hpp"
#include "engine/orders.hpp"

namespace bursar::kube {

// A pod's log goes when the pod does, and a preemption deletes pods. So each job has one log in a file of the server's
// own: new lines are copied there whenever someone reads it, and the rest as each pod ends.
class Logs {
 public:
  explicit Logs(ApiIdentity& identity);
  void make_folder() const;

  void keep_final_logs(const Identity& workload, LogSource source);
  std::expected<LogChunk, std::string> read(const LogQuery& query, const std::vector<LogSource>& running);
  void remove(const std::string& handle) const;

 private:
  [[nodiscard]] std::filesystem::path folder_of(const Identity& workload) const;
  Answer copy(Connection& connection, const Identity& workload, const LogSource& source, bool to_the_end);

  ApiIdentity& identity_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::set<std::string> copying_;       // Pods, by uid.
  std::multiset<std::string> keeping_;  // Workloads, by uid: once for each pod whose last words are yet to be kept.
  KeyedExecutor keepers_;
};

}  // namespace bursar::kube
