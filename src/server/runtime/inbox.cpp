#include "server/runtime/inbox.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace bursar {
namespace {

struct AddToBatch {
  Batch& batch;

  void operator()(EngineReport&& report) const { batch.reports.push_back(std::move(report)); }
  void operator()(WriteTask&& task) const { batch.writes.push_back(std::move(task)); }
  void operator()(ReadTask&& task) const { batch.reads.push_back(std::move(task)); }
};

template <typename T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

}  // namespace

void Inbox::put(Item item) {
  {
    const std::scoped_lock lock{mutex_};
    if (closed_) return;
    std::visit(AddToBatch{ready_}, std::move(item));
  }
  wake_.notify_one();
}

void Inbox::put_after(Duration delay, Item item) {
  {
    const std::scoped_lock lock{mutex_};
    if (closed_) return;
    delayed_.emplace(clock_.now() + delay, std::move(item));
  }
  wake_.notify_one();
}

void Inbox::close() {
  Batch dropped;
  std::multimap<Time, Item> dropped_later;
  {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    std::swap(dropped, ready_);
    dropped_later.swap(delayed_);
  }
  wake_.notify_one();
}

bool Inbox::wait(Time until) {
  std::unique_lock lock{mutex_};
  while (!closed_ && ready_.empty()) {
    const Duration left = std::min(until, delayed_.empty() ? kNever : delayed_.begin()->first) - clock_.now();
    if (left <= Duration::zero()) break;
    wake_.wait_for(lock, left);
  }
  return !closed_;
}

void Inbox::take_into(Batch& batch) {
  const std::scoped_lock lock{mutex_};
  move_all(ready_.reports, batch.reports);
  move_all(ready_.writes, batch.writes);
  move_all(ready_.reads, batch.reads);
  const Time now = clock_.now();
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    std::visit(AddToBatch{batch}, std::move(delayed_.extract(delayed_.begin()).mapped()));
  }
}

}  // namespace bursar
