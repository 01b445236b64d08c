#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "server/http/router.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/inbox.hpp"
#include "server/runtime/workers.hpp"

namespace bursar {

// How work reaches the thread that may do it: the control thread, or a worker.
class Tasks {
 public:
  using Reading = std::function<void(const JobContext&)>;
  using Writing = std::function<void(JobContext&)>;

  struct Periodic {
    Duration period;
    Writing task;
    Time due;
  };

  Tasks(const Clock& clock, ReadingConnection::Open open_store)
      : clock_{clock}, inbox_{clock}, workers_{std::move(open_store)} {}

  [[nodiscard]] const Clock& clock() const { return clock_; }

  void every(Duration period, Writing task);  // Only while features are installed.

  // Handlers for the router, each answering with what it returns or throws.
  Handler reads(std::function<Response(const JobContext&, const Request&)> answer);
  // While the store can only be read, the answer is 503 unless there is one `instead`.
  Handler writes(std::function<Response(JobContext&, const Request&)> answer,
                 std::function<Response(const JobContext&, const Request&)> instead = {});
  Handler works(std::function<Response(Database&, const Request&)> answer);
  // One that begins by reading, and answers when it is ready.
  Handler begins(std::function<void(const JobContext&, const Request&, const Reply&)> begin);

  // The same steps, to be chained from any thread. What a task throws is sent to `reply`.
  // On the control thread, between batches: it sees only what is durable.
  void read(const Reply& reply, Reading task);
  void read_after(Duration delay, const Reply& reply, Reading task);
  // On the control thread, inside a batch. The answer is sent after the commit, and is 503 if that fails.
  void write(const Reply& reply, std::function<Response(JobContext&)> task);
  // On a worker, with a connection that only reads, from one unchanging view of the store.
  void work(const Reply& reply, std::function<void(Database&)> task);

  // With nobody to answer, so what they throw is logged.
  void post(Writing task);  // Inside a batch. Dropped if the store is failing.
  void after(Duration delay, Writing task);
  void work(std::function<void(Database&)> task);
  void background(std::function<void()> task);  // On a worker, for what blocks and needs no store.

  // For the control thread, and whoever stops the server.
  [[nodiscard]] Inbox& inbox() { return inbox_; }
  [[nodiscard]] std::vector<Periodic>& periodic() { return periodic_; }
  void stop_workers() { workers_.stop(); }

 private:
  const Clock& clock_;
  std::vector<Periodic> periodic_;
  Inbox inbox_;
  Workers workers_;
};

}  // namespace bursar
