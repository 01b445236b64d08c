#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/events.hpp"
#include "server/base/clock.hpp"
#include "server/http/reply.hpp"

namespace bursar {

class JobContext;

struct EngineReport {
  std::string cluster;
  std::uint64_t generation = 0;  // Of the engines: what an earlier one still reports is ignored.
  Time received;
  std::vector<EngineEvent> events;
};

struct WriteTask {
  std::optional<Reply> reply;
  std::function<Response(JobContext&)> run;
  std::function<Response(const JobContext&)>
      instead;  // If set, it answers while the store can be read but not written.

  // What not even a full disk may prevent, such as a cancel, waits for no sweep either.
  [[nodiscard]] bool is_urgent() const { return instead != nullptr; }
};

struct ReadTask {
  Reply reply;
  std::function<void(const JobContext&)> run;
};

struct Batch {
  std::vector<EngineReport> reports;
  std::vector<WriteTask> writes;
  std::vector<ReadTask> reads;

  [[nodiscard]] bool empty() const { return reports.empty() && writes.empty() && reads.empty(); }
};

// Where other threads leave work for the control thread. All that arrives during one commit shares the next.
class Inbox {
 public:
  using Item = std::variant<EngineReport, WriteTask, ReadTask>;

  explicit Inbox(const Clock& clock) : clock_{clock} {}

  void put(Item item);
  void put_after(Duration delay, Item item);
  void close();  // Drops what it holds, and all that comes later.

  // Returns false once closed.
  bool wait(Time until);
  void take_into(Batch& batch);

 private:
  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Batch ready_;
  std::multimap<Time, Item> delayed_;
  bool closed_ = false;
};

}  // namespace bursar
