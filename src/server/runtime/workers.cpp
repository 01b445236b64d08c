#include "server/runtime/workers.hpp"

#include <pthread.h>

#include <utility>

namespace bursar {

void ReadingConnection::connect() {
  try {
    if (db_) db_->check_alive();
  } catch (const StoreError&) {
    db_.reset();
  }
  if (!db_) db_ = open_();
}

void ReadingConnection::read(const std::function<void(Database&)>& task) {
  connect();
  db_->snapshot([&] { task(*db_); });
}

void Workers::run(Task task) {
  const std::scoped_lock lock{mutex_};
  if (stopped_) return;
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_ && threads_.size() < kMostThreads) threads_.emplace_back([this] { serve(); });
  wake_.notify_one();
}

void Workers::stop() {
  std::deque<Task> dropped;
  {
    const std::scoped_lock lock{mutex_};
    stopped_ = true;
    dropped.swap(tasks_);
  }
  wake_.notify_all();
  threads_.clear();
}

void Workers::serve() {
  pthread_setname_np(pthread_self(), "worker");  // Or it would pass for the thread that started it.
  ReadingConnection connection{open_};
  while (true) {
    std::unique_lock lock{mutex_};
    ++idle_;
    wake_.wait(lock, [&] { return stopped_ || !tasks_.empty(); });
    --idle_;
    if (stopped_) return;
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task(connection);
  }
}

}  // namespace bursar
