#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "server/job_api/job_json.hpp"
#include "server/job_api/routes.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr Duration kWaiterSweep = std::chrono::seconds{30};

// The requests that wait for a job to end. Only the control thread touches them.
class Waiters {
 public:
  void add(const JobContext& context, JobId id, const Caller& caller, const Reply& reply) {
    waiting_.emplace(id, Waiter{.caller = caller, .reply = reply});
    if (context.live_job(id) == nullptr) answer(context, id);
  }

  void answer(const JobContext& context, JobId id) {
    while (auto entry = waiting_.extract(id)) {
      const Waiter& waiter = entry.mapped();
      waiter.reply.guard([&] { waiter.reply.json(job_detail_json(context, context.job(id), waiter.caller)); });
    }
  }

  // Also finds jobs whose end was stored by a commit that seemed to fail, or by another leader.
  void sweep(const JobContext& context) {
    std::erase_if(waiting_, [](const auto& each) { return each.second.reply.abandoned(); });
    std::vector<JobId> ended;
    for (const auto& [id, waiter] : waiting_) {
      if (context.live_job(id) == nullptr) ended.push_back(id);
    }
    for (const JobId id : ended) answer(context, id);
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

void install_job_waits(Router& router, Tasks& tasks, Observers& observers) {
  const auto waiters = std::make_shared<Waiters>();
  router.get("/v1/jobs/{id}/wait", Allow::readers,
             tasks.begins([waiters](const JobContext& context, const Request& request, const Reply& reply) {
               waiters->add(context, job_id_in(request), request.caller, reply);
             }));
  observers.job.add([waiters](JobContext& context, const JobEvent& event) {
    if (event.change != JobChange::ended || !waiters->any_for(event.job.id())) return;
    context.after_commit([waiters, &context, id = event.job.id()] { waiters->answer(context, id); });
  });
  tasks.every(kWaiterSweep, [waiters](JobContext& context) {
    context.after_commit([waiters, &context] { waiters->sweep(context); });
  });
}

}  // namespace bursar
