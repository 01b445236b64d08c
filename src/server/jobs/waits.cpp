#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "server/jobs/job_json.hpp"
#include "server/jobs/routes.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr Duration kWaiterSweep = std::chrono::seconds{30};

// The requests that wait for a job to end. Only the control thread touches them.
class Waiters {
 public:
  void add(const JobContext& control, JobId id, const Caller& caller, const Reply& reply) {
    waiting_.emplace(id, Waiter{.caller = caller, .reply = reply});
    if (control.live_job(id) == nullptr) answer(control, id);
  }

  void answer(const JobContext& control, JobId id) {
    while (auto entry = waiting_.extract(id)) {
      const Waiter& waiter = entry.mapped();
      waiter.reply.guard([&] { waiter.reply.json(job_detail_json(control, control.job(id), waiter.caller)); });
    }
  }

  // Also finds jobs whose end was stored by a commit that seemed to fail, or by another leader.
  void sweep(const JobContext& control) {
    std::erase_if(waiting_, [](const auto& each) { return each.second.reply.abandoned(); });
    std::vector<JobId> ended;
    for (const auto& [id, waiter] : waiting_) {
      if (control.live_job(id) == nullptr) ended.push_back(id);
    }
    for (const JobId id : ended) answer(control, id);
  }

  [[nodiscard]] bool any_for(JobId id) const { return waiting_.contains(id); }

 private:
  struct Waiter {
    Caller caller;
    Reply reply;
  };

  std::multimap<JobId, Waiter> waiting_;
};

}  // namespace

void install_job_waits(Server& server) {
  const auto waiters = std::make_shared<Waiters>();
  server.router().get(
      "/v1/jobs/{id}/wait", Allow::readers, [&server, waiters](const Request& request, const Reply& reply) {
        server.read(reply, [waiters, id = job_id_in(request), caller = request.caller,
                            reply](const JobContext& control) { waiters->add(control, id, caller, reply); });
      });
  server.observers().job.add([waiters](JobContext& control, const JobEvent& event) {
    if (event.change != JobChange::ended || !waiters->any_for(event.job.id())) return;
    control.after_commit([waiters, &control, id = event.job.id()] { waiters->answer(control, id); });
  });
  server.every(kWaiterSweep, [waiters](JobContext& control) {
    control.after_commit([waiters, &control] { waiters->sweep(control); });
  });
}

}  // namespace bursar
