// A workload that has no run: tell the server of it, and keep it from starting.

#include <algorithm>
#include <chrono>
#include <map>
#include <string_view>
#include <utility>

#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/protocol/request.hpp"
#include "engine/kubernetes/protocol/tracked.hpp"

namespace bursar::kube {
namespace {

constexpr Duration kRepeatNoticeAfter = std::chrono::minutes{45};  // Kubernetes keeps an Event for an hour.

void report_gone(Tracked& tracked, std::string_view if_alive, Effects& effects) {
  if (!tracked.known) return;
  const bool finished = tracked.workload && tracked.workload->outcome != Outcome::none;
  std::string reason = finished ? "it finished in Kubernetes" : "it was deleted in Kubernetes";
  if (finished && tracked.workload->outcome == Outcome::halted) reason = tracked.workload->failure;
  if (tracked.alive()) reason = if_alive;
  effects.events.emplace_back(JobGone{.handle = tracked.identity.handle(), .reason = std::move(reason)});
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

JobSeen request_for(const Tracked& tracked, const Requirements& required, const Surroundings& around) {
  return request_of(*tracked.workload, required, around.ns != nullptr ? around.ns->budget : std::string{},
                    around.nodes.admitted_by(required.filters));
}

bool is_placed_by_bursar(const Pod& pod, const Tracked& tracked) { return pod.demand.gpus > 0 || tracked.workload->id; }

// Once all of its pods have nodes it is a run, in the shape that kube-scheduler gave it. Where that is uneven, what
// is over counts as held by others.
void adopt_if_whole(Tracked& tracked, const Requirements& required, const Surroundings& around, Effects& effects) {
  std::map<std::string, Resources> taken;
  int bound = 0;
  Time began;
  for (const Pod* pod : tracked.pods) {
    if (pod->deleting || !pod->run.empty() || around.nodes.find(pod->node) == nullptr) continue;
    if (!is_placed_by_bursar(*pod, tracked)) continue;
    taken[pod->node] = sum_of(taken[pod->node], pod->demand);
    ++bound;
    began = std::max(began, pod->began.value_or(kNever));
  }
  JobSeen job = request_for(tracked, required, around);
  if (bound == 0 || bound < required.pods() - tracked.retired) {
    report(tracked, std::move(job), around, effects);
    return;
  }
  LaunchOrder order{.run = tracked.last_run_ended + 1, .each = taken.begin()->second};
  for (const auto& [node, resources] : taken) {
    order.nodes.push_back(node);
    order.each = order.each.toward(resources);
  }
  job.nodes = static_cast<int>(order.nodes.size());
  job.each = order.each;
  job.held.clear();
  report(tracked, std::move(job), around, effects);
  effects.events.emplace_back(
      JobStartedOutside{.handle = tracked.identity.handle(), .nodes = order.nodes, .ago = around.now.since(began)});
  tracked.run = ActiveRun{.order = std::move(order), .since = around.now.steady, .started = true};
}

// Its shape depends on the nodes, so the server cannot tell from the refused one that they would hold it now.
void retry_once_nodes_return(Tracked& tracked, const Requirements& required, const Surroundings& around) {
  const JobSeen job = request_for(tracked, required, around);
  if (!job.refusal.empty()) return;
  const bool enough = enough_nodes_for(job, around.nodes.admitted_by(required.filters));
  if (std::exchange(tracked.lacked_nodes, !enough) && enough) tracked.retry = true;
}

// A refused workload stays, so that its owner can read why. Changing its terms asks again.
bool carry_out_discard(Tracked& tracked, const Requirements& required, const Surroundings& around, Effects& effects) {
  const Workload& workload = *tracked.workload;
  tracked.known = false;
  if (tracked.is_group() && (tracked.discard == Discard::cancelled || tracked.pods.empty())) {
    for (const Pod* pod : tracked.pods) {
      if (!pod->deleting) effects.writes.push_back(delete_pod(pod->identity, pod->grace));
    }
    return true;
  }
  if (tracked.discard == Discard::cancelled) {
    effects.writes.push_back(delete_workload(tracked.identity));
    return true;
  }
  retry_once_nodes_return(tracked, required, around);
  if (!tracked.refused_terms) tracked.refused_terms = workload.terms;
  if (!workload.refused) {
    effects.writes.push_back(mark_refused(tracked.subject(), tracked.discard_reason));
    return true;
  }
  tracked.discard.reset();
  if (tracked.refused_terms == workload.terms && !tracked.retry) return false;
  effects.writes.push_back(clear_refusal(tracked.subject()));
  return true;
}

// A taint comes and goes, and a node offers no GPUs while its device plugin restarts. The server would refuse the
// shape that is left, so a job that it has accepted is held in the one that it had.
void wait_out_lost_nodes(Tracked& tracked, JobSeen& job, const Choice& choice) {
  if (enough_nodes_for(job, choice)) {
    tracked.last_possible = job;
  } else if (tracked.known && tracked.last_possible) {
    job.nodes = tracked.last_possible->nodes;
    job.each = tracked.last_possible->each;
    job.allowed_nodes = tracked.last_possible->allowed_nodes;
    if (job.held.empty()) job.held = "too few nodes can hold it now; see their GPUs, labels and taints";
  }
}

// Returns whether the answer depends on other pods, and so may change at any time.
bool avoid_other_pods(const Tracked& tracked, const Requirements& required, const Choice& choice, JobSeen& job,
                      const Surroundings& around) {
  Exclusions excluded = tracked.failed_starts->standing_refusals(around.nodes, around.pods, around.now.steady);
  bool depends = !excluded.empty();
  for (const Role& role : required.roles) {
    if (role.needs.neighbour_rules.empty()) continue;
    depends = true;
    exclude_for_neighbours(role.needs.neighbour_rules, {job.handle, tracked.identity.ns, job.each.gpus}, choice.nodes,
                           around.pods.neighbours(around.nodes), excluded);
  }
  if (!excluded.empty()) keep_off(excluded, choice, job);
  return depends;
}

// Holds a job whose pods could not be made, so that nobody is stopped for it. Returns whether it should be resumed
// meanwhile: its controller then goes on trying, and its pods stay gated when they come.
bool hold_until_pods_can_be_made(Tracked& tracked, const Requirements& required, JobSeen& job,
                                 const Surroundings& around) {
  FailedStarts& failed = *tracked.failed_starts;
  const auto made = static_cast<int>(
      std::ranges::count_if(tracked.pods, [&](const Pod* pod) { return is_placed_by_bursar(*pod, tracked); }));
  if (job.held.empty() && !tracked.workload->bare())
    job.held = over_quota(required, made, tracked.identity.ns, around.catalog, around.settings);
  failed.probing = failed.probing && made < required.pods();
  if (!failed.probing || !job.held.empty()) return false;
  job.held = "Kubernetes refuses to create its pods: " + failed.creation_refused;
  return true;
}

void say_why_it_is_held(Tracked& tracked, const std::string& reason, const Surroundings& around, Effects& effects) {
  const std::string text = "It waits because " + reason + (reason.ends_with('.') ? "" : ".");
  tell_why_it_waits(tracked, {.kind = "waiting", .text = text}, around.now, effects);
}

bool keep_queued(Tracked& tracked, const Requirements& required, const Surroundings& around, Effects& effects) {
  const Workload& workload = *tracked.workload;
  const FailedStarts& failed = *tracked.failed_starts;
  JobSeen job = request_for(tracked, required, around);
  const Choice& choice = around.nodes.admitted_by(required.filters);
  wait_out_lost_nodes(tracked, job, choice);
  const bool depends_on_pods = avoid_other_pods(tracked, required, choice, job, around);
  const bool pausing = around.now.steady < failed.pause_until;
  if (pausing && job.held.empty()) job.held = "the last pod of its controller failed to start: " + failed.last_reason;
  const bool probing = hold_until_pods_can_be_made(tracked, required, job, around);

  tracked.refused_terms.reset();
  tracked.lacked_nodes = false;
  tracked.retry = false;
  if (!job.held.empty() && (!tracked.reported || tracked.reported->held != job.held))
    say_why_it_is_held(tracked, job.held, around, effects);
  report(tracked, std::move(job), around, effects);
  if (tracked.notice && around.now.steady - tracked.noticed_at >= kRepeatNoticeAfter) {
    effects.remarks.push_back(*tracked.notice);
    tracked.noticed_at = around.now.steady;
  }
  const bool to_write = !workload.bare() && workload.suspended == probing && required.flaw.empty();
  if (to_write) effects.writes.push_back(probing ? resume_without_run(tracked.identity) : suspend(tracked.identity));
  return to_write || depends_on_pods || pausing || around.now.steady < tracked.awaits_pods_until;
}

// Admission cannot look into a claim, so it gates pods that turn out to need no GPU.
bool leave_to_kubernetes(Tracked& tracked, const Requirements& required, const Surroundings& around, Effects& effects) {
  if (tracked.workload->roles.empty() || tracked.workload->missing > 0) return false;
  if (!required.obstacle.empty()) {
    say_why_it_is_held(tracked, required.obstacle, around, effects);
    return false;
  }
  report_gone(tracked, "it no longer asks for GPUs", effects);
  bool wrote = false;
  for (const Pod* pod : tracked.pods) {
    if (!pod->gated || pod->demand.gpus > 0 || pod->claims_unknown) continue;
    effects.writes.push_back(ungate(pod->identity));
    wrote = true;
  }
  return wrote;
}

}  // namespace

void tell_why_it_waits(Tracked& tracked, Notice notice, Moment now, Effects& effects) {
  if (tracked.run || (tracked.notice && tracked.notice->message == notice.text)) return;
  tracked.notice = Remark{.about = tracked.subject(),
                          .reason = notice.kind == "booked" ? "Booked" : "Waiting",
                          .message = std::move(notice.text),
                          .can_wait = true};
  tracked.noticed_at = now.steady;
  effects.remarks.push_back(*tracked.notice);
}

bool step_queued(Tracked& tracked, const Surroundings& around, Effects& effects) {
  const bool shadow = around.settings.shadow;
  if (!tracked.alive() || (around.ns == nullptr && !shadow)) {
    report_gone(tracked, "its namespace is no longer managed", effects);
    return false;
  }
  if (const Workload& workload = *tracked.workload; workload.in_group) {
    report_gone(tracked, "its pods are queued as a group", effects);
    const bool resume = workload.suspended && !is_held(workload);
    if (resume) effects.writes.push_back(resume_without_run(tracked.identity));
    return resume;
  }
  Requirements required = requirements_of(*tracked.workload, around.catalog, around.settings);
  tracked.failed_starts->apply_to(required);
  const bool discarded = tracked.discard || (tracked.workload->refused && !tracked.known);
  if (discarded && !shadow) return carry_out_discard(tracked, required, around, effects);
  if (required.roles.empty() && required.flaw.empty()) return leave_to_kubernetes(tracked, required, around, effects);
  if (shadow) {
    if (!tracked.discard) adopt_if_whole(tracked, required, around, effects);
    return false;
  }
  // Pods that bursar never placed: from before it managed the namespace, or from while it was handed back.
  const auto runs_outside = [&](const Pod* pod) {
    return !pod->gated && !pod->deleting && is_placed_by_bursar(*pod, tracked);
  };
  if (std::ranges::any_of(tracked.pods, runs_outside)) {
    if (tracked.known) adopt_if_whole(tracked, required, around, effects);
    return false;
  }
  return keep_queued(tracked, required, around, effects);
}

}  // namespace bursar::kube
