#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "os/fd.hpp"
#include "server/http/stream.hpp"

namespace bursar {

// Copies bytes both ways between attached clients and the terminals of their jobs, all on one thread. It keeps nothing
// that matters: a terminal belongs to its run, and outlives the server.
class TerminalRelay {
 public:
  void join(Fd terminal, std::shared_ptr<Stream> client);  // From any thread.
  void stop();

 private:
  struct Link;

  void run(const std::stop_token& stop);
  std::vector<std::shared_ptr<Link>> open_links();

  std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  std::mutex mutex_;
  std::vector<std::shared_ptr<Link>> links_;
  bool stopped_ = false;
  std::jthread thread_;  // Started by the first client.
};

}  // namespace bursar
