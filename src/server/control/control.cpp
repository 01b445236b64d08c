#include "server/control/control.hpp"

#include "server/jobs/engine_queues.hpp"
#include "server/jobs/job_table.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/runs.hpp"
#include "server/server.hpp"

namespace bursar {

Control::Control(Server& server, Database& db, Clusters& clusters, Scheduler scheduler)
    : server_{server},
      db_{db},
      clusters_{clusters},
      scheduler_{std::move(scheduler)},
      jobs_{std::make_unique<Jobs>(*this)},
      runs_{std::make_unique<Runs>(*this)},
      queues_{std::make_unique<EngineQueues>(*this)} {}

Control::~Control() = default;

const Clock& Control::clock() const { return server_.clock(); }

const LiveJobs& Control::live_jobs() const { return jobs_->live(); }

const Job* Control::live_job(JobId id) const { return jobs_->find(id); }

const RunRecord* Control::live_run(JobId id) const { return runs_->find(id); }

Job Control::job(JobId id) const {
  if (const Job* live = live_job(id)) return *live;
  std::optional<Job> ended = load_job(db_, id);
  if (!ended) {
    throw HttpError{HttpStatus::not_found, "there is no job " + to_string(id) + "; `bursar jobs --all` lists them"};
  }
  return *std::move(ended);
}

Engine* Control::engine(std::string_view cluster) const {
  const auto found = clusters_.find(cluster);
  return found == clusters_.end() ? nullptr : found->second.engine.get();
}

bool Control::has_own_queue(std::string_view cluster) const {
  const Engine* found = engine(cluster);
  return found != nullptr && found->has_own_queue();
}

void Control::order(std::string_view cluster, std::function<void(Engine&)> give) {
  const auto found = clusters_.find(cluster);
  if (found == clusters_.end() || !found->second.synced || server_.options().shadow) return;
  after_commit([engine = found->second.engine, give = std::move(give)] { give(*engine); });
}

}  // namespace bursar
