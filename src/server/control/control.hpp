#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/scheduler.hpp"
#include "engine/engine.hpp"
#include "server/clock.hpp"
#include "server/jobs/job.hpp"
#include "store/database.hpp"

namespace bursar {

class EngineQueues;
class Jobs;
class Runs;
class Server;

struct Cluster {
  std::string name;
  std::string engine_name;
  std::shared_ptr<Engine> engine;  // A worker may keep it, for read_log.
  bool synced = false;
  std::set<std::string> reported_nodes;  // Until it has synced.
  EngineCondition condition;
  std::string clash;  // A sentence, if it reported a node that another cluster has.
};

using Clusters = std::map<std::string, Cluster, std::less<>>;

// All that the control thread owns. A batch is: engine events and tasks, one pass, one durable commit, and only then
// the answers and what was left for after_commit. If the commit fails, this is thrown away and loaded again.
//
// A task refuses, by throwing InputError or HttpError, before it changes anything: a refusal undoes nothing.
class Control {
 public:
  Control(Server& server, Database& db, Clusters& clusters, Scheduler scheduler);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  [[nodiscard]] Server& server() const { return server_; }
  [[nodiscard]] const Clock& clock() const;
  [[nodiscard]] Time now() const { return scheduler_.now(); }  // The same for the whole batch.

  // Jobs enter and leave it through jobs() alone. For the rest, call it directly: the next pass stores and carries
  // out whatever follows, as from stop or set_service.
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }

  // Sees the batch's own writes. Through a const Control, only read; and leave long queries to a worker.
  [[nodiscard]] Database& db() const { return db_; }

  [[nodiscard]] const LiveJobs& live_jobs() const;
  [[nodiscard]] const Job* live_job(JobId id) const;
  [[nodiscard]] const RunRecord* live_run(JobId id) const;  // Null unless it is running or stopping.
  [[nodiscard]] Job job(JobId id) const;                    // Live or ended. Throws a 404 HttpError.

  [[nodiscard]] Jobs& jobs() { return *jobs_; }
  [[nodiscard]] const Jobs& jobs() const { return *jobs_; }
  [[nodiscard]] Runs& runs() { return *runs_; }
  [[nodiscard]] EngineQueues& queues() { return *queues_; }

  [[nodiscard]] const Clusters& clusters() const { return clusters_; }
  [[nodiscard]] Engine* engine(std::string_view cluster) const;  // Null for a cluster that is not configured.
  [[nodiscard]] bool has_own_queue(std::string_view cluster) const;

  // For whatever the world outside can see: an order to an engine, a webhook, a counter. Dropped if the commit fails.
  void after_commit(std::function<void()> effect) { effects_.push_back(std::move(effect)); }
  // The same for an order. It is dropped in shadow mode, and until the engine has synced.
  void order(std::string_view cluster, std::function<void(Engine&)> give);
  [[nodiscard]] std::vector<std::function<void()>> take_effects() { return std::exchange(effects_, {}); }

 private:
  Server& server_;
  Database& db_;
  Clusters& clusters_;
  Scheduler scheduler_;
  std::unique_ptr<Jobs> jobs_;
  std::unique_ptr<Runs> runs_;
  std::unique_ptr<EngineQueues> queues_;
  std::vector<std::function<void()>> effects_;
};

}  // namespace bursar
