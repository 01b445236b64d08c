#include "server/access/standby_tokens.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

#include "server/access/access_state.hpp"
#include "server/control/loop.hpp"

namespace bursar {
namespace {

constexpr std::chrono::seconds kTokenFollowingPeriod{2};

void follow_tokens(Tasks& tasks, const ControlLoop& loop, const std::shared_ptr<AccessState>& access,
                   const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock{mutex};
  while (!stop.stop_requested()) {
    const std::uint64_t revision = access->tokens.revision();  // Before the role, which may change at any moment.
    if (const LoopCondition condition = loop.condition(); !condition.leader && condition.trouble.empty()) {
      tasks.work([access, revision](Database& db) { access->tokens.follow(db, revision); });
    }
    never.wait_for(lock, stop, kTokenFollowingPeriod, [] { return false; });
  }
}

}  // namespace

void follow_tokens_on_standby(Tasks& tasks, Observers& observers, const ControlLoop& loop,
                              const std::shared_ptr<AccessState>& access) {
  const auto thread = std::make_shared<std::jthread>();
  observers.serving.add([&tasks, &loop, access, thread] {
    *thread = std::jthread{
        [&tasks, &loop, access](const std::stop_token& stop) { follow_tokens(tasks, loop, access, stop); }};
  });
  observers.stopping.add([thread] { *thread = {}; });
}

}  // namespace bursar
