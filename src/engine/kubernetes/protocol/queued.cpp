// A workload that has no run: tell the server of it, and keep it from starting.

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/protocol/request.hpp"
#include "engine/kubernetes/protocol/tracked.hpp"

namespace bursar::kube {
namespace {

constexpr Duration kRepeatNoticeAfter = std::chrono::minutes{45};  // Kubernetes keeps an Event for an hour.

void report_gone(Tracked& tracked, Effects& effects) {
  if (!tracked.known) return;
  const bool finished = tracked.workload && tracked.workload->outcome != Outcome::none;
  const char* reason = finished ? "it finished in Kubernetes" : "it was deleted in Kubernetes";
  effects.events.emplace_back(JobGone{.handle = tracked.identity.handle(),
                                      .reason = tracked.alive() ? "its namespace is no longer managed" : reason});
  tracked.known = false;
  tracked.reported.reset();
}

void report(Tracked& tracked, JobSeen job, const Surroundings& around, Effects& effects) {
  if (tracked.known && tracked.reported && same_request(*tracked.reported, job)) return;
  job.id = tracked.id;
  job.age = around.now.since(tracked.workload->created);
  tracked.known = true;
  tracked.reported = job;
  effects.events.emplace_back(std::move(job));
}

JobSeen request_for(const Tracked& tracked, const Surroundings& around) {
  return request_of(*tracked.workload, around.ns != nullptr ? around.ns->budget : std::string{}, around.nodes);
}

// Once all of its pods have nodes it is a run, in the shape that kube-scheduler gave it. Where that is uneven, what
// is over counts as held by others.
void adopt_if_whole(Tracked& tracked, const Surroundings& around, Effects& effects) {
  std::map<std::string, int> pods_on;
  int bound = 0;
  Time began;
  for (const Pod* pod : tracked.pods) {
    if (pod->node.empty() || pod->deleting || !pod->run.empty() || around.nodes.find(pod->node) == nullptr) continue;
    ++pods_on[pod->node];
    ++bound;
    began = std::max(began, pod->began.value_or(kNever));
  }
  JobSeen job = request_for(tracked, around);
  if (bound == 0 || bound < tracked.workload->width) {
    report(tracked, std::move(job), around, effects);
    return;
  }
  LaunchOrder order{.run = tracked.last_run_ended + 1};
  int fewest = bound;
  for (const auto& [node, count] : pods_on) {
    order.nodes.push_back(node);
    fewest = std::min(fewest, count);
  }
  order.each = times(tracked.workload->pod, fewest);
  job.nodes = static_cast<int>(order.nodes.size());
  job.each = order.each;
  job.held.clear();
  report(tracked, std::move(job), around, effects);
  effects.events.emplace_back(
      JobStartedOutside{.handle = tracked.identity.handle(), .nodes = order.nodes, .ago = around.now.since(began)});
  tracked.run = ActiveRun{.order = std::move(order), .since = around.now.steady, .started = true};
}

// Its shape depends on the nodes, so the server cannot tell from the refused one that they would hold it now.
void retry_once_nodes_return(Tracked& tracked, const Surroundings& around) {
  const JobSeen job = request_for(tracked, around);
  if (!job.refusal.empty()) return;
  const bool enough = enough_nodes_for(job, around.nodes.admitted_by(tracked.workload->node_filter));
  if (std::exchange(tracked.lacked_nodes, !enough) && enough) tracked.retry = true;
}

// A refused workload stays, so that its owner can read why. Changing its terms asks again.
bool carry_out_discard(Tracked& tracked, const Surroundings& around, Effects& effects) {
  const Workload& workload = *tracked.workload;
  tracked.known = false;
  if (tracked.discard == Discard::cancelled) {
    effects.writes.push_back(delete_workload(tracked.identity));
    return true;
  }
  retry_once_nodes_return(tracked, around);
  if (!tracked.refused_terms) tracked.refused_terms = workload.terms;
  if (!workload.refused) {
    effects.writes.push_back(mark_refused(tracked.identity, tracked.discard_reason));
    return true;
  }
  tracked.discard.reset();
  if (tracked.refused_terms == workload.terms && !tracked.retry) return false;
  effects.writes.push_back(clear_refusal(tracked.identity));
  return true;
}

// A taint comes and goes, and a node offers no GPUs while its device plugin restarts. The server would refuse the
// shape that is left, so a job that it has accepted is held in the one that it had.
void wait_out_lost_nodes(Tracked& tracked, JobSeen& job, const Surroundings& around) {
  if (enough_nodes_for(job, around.nodes.admitted_by(tracked.workload->node_filter))) {
    tracked.last_possible = job;
  } else if (tracked.known && tracked.last_possible) {
    job.nodes = tracked.last_possible->nodes;
    job.each = tracked.last_possible->each;
    job.allowed_nodes = tracked.last_possible->allowed_nodes;
    if (job.held.empty()) job.held = "too few nodes can hold it now; see their GPUs, labels and taints";
  }
}

bool keep_queued(Tracked& tracked, const Surroundings& around, Effects& effects) {
  JobSeen job = request_for(tracked, around);
  wait_out_lost_nodes(tracked, job, around);
  tracked.refused_terms.reset();
  tracked.lacked_nodes = false;
  tracked.retry = false;
  if (!job.held.empty() && (!tracked.reported || tracked.reported->held != job.held)) {
    tell_why_it_waits(tracked, {.kind = "waiting", .text = "It waits because " + job.held + "."}, around.now, effects);
  }
  report(tracked, std::move(job), around, effects);
  if (tracked.notice && around.now.steady - tracked.noticed_at >= kRepeatNoticeAfter) {
    effects.remarks.push_back(*tracked.notice);
    tracked.noticed_at = around.now.steady;
  }
  const bool loose = !tracked.workload->bare() && !tracked.workload->suspended;
  if (loose) effects.writes.push_back(suspend(tracked.identity));
  return loose;
}

}  // namespace

void tell_why_it_waits(Tracked& tracked, Notice notice, Moment now, Effects& effects) {
  if (tracked.run || (tracked.notice && tracked.notice->message == notice.text)) return;
  tracked.notice = Remark{.about = tracked.identity,
                          .reason = notice.kind == "booked" ? "Booked" : "Waiting",
                          .message = std::move(notice.text),
                          .can_wait = true};
  tracked.noticed_at = now.steady;
  effects.remarks.push_back(*tracked.notice);
}

bool step_queued(Tracked& tracked, const Surroundings& around, Effects& effects) {
  const bool shadow = around.settings.shadow;
  if (!tracked.alive() || (around.ns == nullptr && !shadow)) {
    report_gone(tracked, effects);
    return false;
  }
  if (shadow) {
    if (!tracked.discard) adopt_if_whole(tracked, around, effects);
    return false;
  }
  if (tracked.discard || (tracked.workload->refused && !tracked.known))
    return carry_out_discard(tracked, around, effects);
  // Pods that bursar never placed: from before it managed the namespace, or from while it was handed back.
  if (std::ranges::any_of(tracked.pods, [](const Pod* pod) { return !pod->gated && !pod->deleting; })) {
    if (tracked.known) adopt_if_whole(tracked, around, effects);
    return false;
  }
  return keep_queued(tracked, around, effects);
}

}  // namespace bursar::kube
