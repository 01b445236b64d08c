#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "store/database.hpp"

namespace bursar {

// A worker's own connection to the store, opened on first use and again after a failure.
class ReadingConnection {
 public:
  using Open = std::function<std::unique_ptr<Database>()>;

  explicit ReadingConnection(Open open) : open_{std::move(open)} {}
  void read(const std::function<void(Database&)>& task);

 private:
  void connect();

  Open open_;
  std::unique_ptr<Database> db_;
};

// Threads for slow work. One is added whenever all are busy, so that a long report does not hold up a log.
class Workers {
 public:
  using Task = std::function<void(ReadingConnection&)>;  // Must not throw.

  explicit Workers(ReadingConnection::Open open) : open_{std::move(open)} {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  void run(Task task);
  void stop();  // Waits for the tasks under way, and drops the rest.

 private:
  static constexpr std::size_t kMostThreads = 16;

  void serve();

  ReadingConnection::Open open_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> tasks_;
  std::size_t idle_ = 0;
  bool stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace bursar
