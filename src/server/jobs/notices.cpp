#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "server/explain/sentences.hpp"
#include "server/jobs/engine_queues.hpp"
#include "server/jobs/routes.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr Duration kNoticePeriod = std::chrono::seconds{1};
constexpr int kJobsLookedAt = 2000;  // In one period, as are the notices.
constexpr int kNoticesSent = 200;

// Goes round the queued jobs a part at a time, and tells the owner of each whose reason to wait has changed.
class Notices {
 public:
  void clear() { told_.clear(); }
  void forget(JobId id) { told_.erase(id); }

  void tell_some(Control& control) {
    const LiveJobs& live = control.live_jobs();
    auto each = live.lower_bound(next_);
    for (int looked = 0, sent = 0; each != live.end() && looked < kJobsLookedAt && sent < kNoticesSent;
         ++each, ++looked) {
      if (tell_if_changed(control, each->second)) ++sent;
    }
    next_ = each == live.end() ? JobId{} : each->first;
  }

 private:
  using Reason = std::pair<Hold, WaitReason>;

  bool tell_if_changed(Control& control, const Job& job) {
    if (job.state != JobState::queued || job.handle.empty()) return false;
    const Reason reason{job.hold, job.is_waiting() ? control.scheduler().wait_reason(job.id()) : WaitReason{}};
    if (job.is_waiting() && reason.second.cause == WaitCause::next_pass) return false;
    const auto [told, first] = told_.try_emplace(job.id(), reason);
    if (!first && std::exchange(told->second, reason) == reason) return false;
    // An engine shows its own holds, so they matter only when they outdate what was said before.
    if (first && job.hold == Hold::engine) return false;

    Notice notice{.kind = reason.second.cause == WaitCause::booked ? "booked" : "waiting",
                  .text = wait_sentence(control, job)};
    control.order(job.cluster,
                  [ref = job.ref(), notice = std::move(notice)](Engine& engine) { engine.tell(ref, notice); });
    return true;
  }

  std::map<JobId, Reason> told_;
  JobId next_{};
};

}  // namespace

void install_notices(Server& server) {
  if (server.options().shadow || !server.settings()->any_engine(&EngineAbilities::own_queue)) return;

  const auto notices = std::make_shared<Notices>();
  server.observers().synced.add([notices](const std::string& /*cluster*/) { notices->clear(); });
  server.observers().job.add([notices](Context& /*context*/, const JobEvent& event) {
    if (event.change == JobChange::launched || event.change == JobChange::ended) notices->forget(event.job.id());
  });
  server.every(kNoticePeriod, [notices](Control& control) { notices->tell_some(control); });
  server.every(std::chrono::minutes{1}, [](Control& control) {
    control.queues().forget_old_discards();
    control.queues().retry_refused();
  });
}

}  // namespace bursar
