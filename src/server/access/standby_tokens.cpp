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

void follow_tokens(Server& server, const std::shared_ptr<AccessState>& access, const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock{mutex};
  while (!stop.stop_requested()) {
    const std::uint64_t revision = access->tokens.revision();  // Before the role, which may change at any moment.
    if (const LoopCondition condition = server.loop().condition(); !condition.leader && condition.trouble.empty()) {
      server.work([access, revision](Database& db) { access->tokens.follow(db, revision); });
    }
    never.wait_for(lock, stop, kTokenFollowingPeriod, [] { return false; });
  }
}

}  // namespace

void follow_tokens_on_standby(Server& server, const std::shared_ptr<AccessState>& access) {
  if (!server.store_address().is_postgres()) return;
  const auto thread = std::make_shared<std::jthread>();
  server.observers().serving.add([&server, access, thread] {
    *thread = std::jthread{[&server, access](const std::stop_token& stop) { follow_tokens(server, access, stop); }};
  });
  server.observers().stopping.add([thread] { *thread = {}; });
}

}  // namespace bursar
