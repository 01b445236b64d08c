#include "server/dashboard/change_stream.hpp"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "server/http/router.hpp"
#include "server/runtime/observers.hpp"

namespace bursar {
namespace {

// A commit costs the scheduling thread one increment. A thread of its own tells the listeners, a few times a second.
class ChangeStream {
 public:
  void note_change() { revision_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t revision() const { return revision_.load(std::memory_order_relaxed); }

  void add(std::shared_ptr<Stream> stream) {
    const std::scoped_lock lock{mutex_};
    listeners_.push_back({.stream = std::move(stream), .joined = Steady::now()});
    wake_.notify_one();
  }

  void start() {
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }

  void stop() {
    thread_ = {};
    const std::scoped_lock lock{mutex_};
    for (const Listener& listener : std::exchange(listeners_, {})) listener.stream->close();
  }

 private:
  using Steady = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kTick{250};
  static constexpr std::chrono::seconds kHeartbeat{15};  // Keeps proxies from closing a quiet stream.
  static constexpr std::chrono::minutes kLifetime{5};    // So that a stream cannot outlive its token for long.

  struct Listener {
    std::shared_ptr<Stream> stream;
    Steady::time_point joined;
    Steady::time_point last_told;
    std::optional<std::uint64_t> revision;
  };

  static void tell(Listener& listener, std::uint64_t revision) {
    const auto now = Steady::now();
    if (now - listener.joined >= kLifetime) {
      listener.stream->close();
    } else if (listener.revision != revision) {
      listener.stream->write(fmt::format("event: change\ndata: {{\"revision\":{}}}\n\n", revision));
      listener.revision = revision;
      listener.last_told = now;
    } else if (now - listener.last_told >= kHeartbeat) {
      listener.stream->write(":\n\n");
      listener.last_told = now;
    }
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (wake_.wait(lock, stop, [this] { return !listeners_.empty(); }) && !stop.stop_requested()) {
      std::erase_if(listeners_, [](const Listener& listener) { return listener.stream->closed(); });
      for (Listener& listener : listeners_) tell(listener, revision());
      wake_.wait_for(lock, stop, kTick, [] { return false; });
    }
  }

  std::atomic<std::uint64_t> revision_ = 0;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<Listener> listeners_;
  std::jthread thread_;
};

}  // namespace

void install_change_stream(Router& router, Observers& observers) {
  const auto changes = std::make_shared<ChangeStream>();
  observers.committed.add([changes] { changes->note_change(); });
  observers.serving.add([changes] { changes->start(); });
  observers.stopping.add([changes] { changes->stop(); });
  router.get("/v1/events", Allow::readers, [changes](const Request& /*request*/, const Reply& reply) {
    changes->add(reply.stream("text/event-stream"));
  });
  router.get("/v1/revision", Allow::readers, [changes](const Request& /*request*/, const Reply& reply) {
    reply.json(json::object{{"revision", changes->revision()}});
  });
}

}  // namespace bursar
