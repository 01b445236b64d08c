#pragma once

#include <boost/json/object.hpp>
#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "engine/events.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class JobContext;
struct RequestOrigin;

template <typename... Arguments>
class Hook {
 public:
  void add(std::function<void(Arguments...)> observer) { observers_.push_back(std::move(observer)); }
  void operator()(Arguments... arguments) const {
    for (const auto& observer : observers_) observer(arguments...);
  }

 private:
  std::vector<std::function<void(Arguments...)>> observers_;
};

// For some people, and about no one job.
struct News {
  std::vector<std::string> people;
  std::string event;    // Its name for programs, such as "grant_spent".
  std::string subject;  // These two may hold anything that a user wrote.
  std::vector<std::string> lines;
};

// All that someone who is leaving has. Each feature lists its part, and ends it unless this is a dry run.
struct Retirement {
  struct Item {
    std::string kind;  // Such as "token".
    std::string text;
  };

  std::string person;
  std::string by;
  bool dry_run = false;
  std::vector<Item> items;
};

// Features add to these while they are installed. All but the last two run on the control thread.
struct Observers {
  // Inside a transaction. `load` runs at start, on becoming leader and after a failed commit: it must replace all
  // that the feature keeps in memory by what the store has. The Scheduler then has its budgets and nodes but no jobs,
  // and `node_seen` follows for each node.
  Hook<JobContext&> load;
  Hook<JobContext&, const JobEvent&> job;
  Hook<JobContext&, const NodeSeen&> node_seen;  // After set_node and set_held_by_others. Never sets the service.
  Hook<JobContext&, NodeRef> node_gone;          // After remove_node.
  Hook<JobContext&, const RunStuck&> run_stuck;  // After Scheduler::stuck.
  Hook<JobContext&, const Job&, const std::string&> idle;  // A run has left GPUs unused, as this sentence says.
  Hook<JobContext&, const News&> news;
  Hook<JobContext&, Retirement&> retire;             // It cannot be refused.
  Hook<JobContext&, const Job&, Time> stop_planned;  // A session's run is to be stopped then.
  Hook<JobContext&> synced;                          // An engine has reported all that it has, and now takes orders.
  Hook<> engines_ending;  // They are about to be destroyed: whoever keeps one must let go of it.
  Hook<> reconfigured;    // After SIGHUP has replaced every Setting.

  // Before a request changes anything: throws if its caller's access has ended while it waited.
  Hook<const JobContext&, const RequestOrigin&> vet_caller;
  // Before a submission is accepted: throws to refuse it, or adds warnings.
  Hook<const JobSpec&, std::vector<std::string>&> vet;
  // When one job is shown: may add sentences for its owner.
  Hook<const JobContext&, const Job&, std::vector<std::string>&> warn;
  // For `bursar why`: may add sentences about its runs.
  Hook<const JobContext&, const Job&, std::vector<std::string>&> explain;
  // When one job is shown, to its owner or not: may add fields.
  Hook<const JobContext&, const Job&, bool, boost::json::object&> describe;
  // For `bursar status`: may add sentences about what needs an operator.
  Hook<std::vector<std::string>&> alert;

  Hook<> committed;                       // After each commit that changed something.
  Hook<std::chrono::nanoseconds> passed;  // How long each pass took.

  // On the main thread: open sockets and start threads; close and join them.
  Hook<> serving;
  Hook<> stopping;
};

}  // namespace bursar
