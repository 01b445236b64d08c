#include "server/expiry/expiry.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "server/expiry/records.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr int kJobsExpiredAtOnce = 200;

using Engines = std::map<std::string, std::shared_ptr<Engine>>;

// Logs go first, so that a crash leaves none behind for good.
std::vector<ExpiringJob> delete_logs(Database& db, const Engines& engines, Time now) {
  std::vector<ExpiringJob> due;
  Duration longest{};
  for (const auto& [cluster, engine] : engines) {
    longest = std::max(longest, engine->log_retention());
    if (due.empty()) due = jobs_to_expire(db, now - engine->log_retention(), cluster, kJobsExpiredAtOnce);
  }
  // Those that never ran, or whose cluster is gone.
  if (due.empty()) due = jobs_to_expire(db, now - longest, std::nullopt, kJobsExpiredAtOnce);
  for (const ExpiringJob& each : due) {
    if (const auto engine = engines.find(each.cluster); engine != engines.end()) {
      engine->second->delete_log(each.job, each.uid);
    }
  }
  return due;
}

}  // namespace

void install_expiry(Tasks& tasks) {
  const auto round = std::make_shared<std::weak_ptr<const Engines>>();  // Expired when none is under way.
  const auto next_round = std::make_shared<Time>();
  tasks.every(std::chrono::seconds{1}, [&tasks, round, next_round](Context& context) {
    if (!round->expired() || context.now() < *next_round) return;
    const auto engines = std::make_shared<Engines>();
    Duration pause = std::chrono::minutes{1};
    for (const auto& [name, cluster] : context.clusters()) {
      engines->emplace(name, cluster.engine);
      pause = std::min(pause, cluster.engine->log_retention());
    }
    *round = engines;
    *next_round = context.now() + pause;
    tasks.work([&tasks, engines, next_round, now = context.now()](Database& db) {
      std::vector<ExpiringJob> due = delete_logs(db, *engines, now);
      if (due.empty()) return;
      tasks.post([next_round, due = std::move(due)](Context& later) {
        for (const ExpiringJob& each : due) mark_expired(later.db(), each.job.id);
        *next_round = {};  // There may be more.
      });
    });
  });
}

}  // namespace bursar
