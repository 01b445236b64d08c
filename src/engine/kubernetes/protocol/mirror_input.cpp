// What goes into the mirror: objects from the watches, and orders from the server.

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "engine/kubernetes/protocol/mirror.hpp"

namespace bursar::kube {
namespace {

// Appends, as gone, each of `held` that the list lacks. `record_in` may return null to pass over one.
template <typename Record>
void add_missing(std::vector<Record>& listed, const auto& held, const auto& record_in, const auto& key_of) {
  std::unordered_set<std::string> present;
  for (const Record& record : listed) present.insert(key_of(record));
  for (const auto& entry : held) {
    const Record* record = record_in(entry.second);
    if (record != nullptr && !present.contains(key_of(*record))) listed.emplace_back(*record).gone = true;
  }
}

constexpr auto kItself = [](const auto& record) { return &record; };
constexpr auto kUidOf = [](const auto& record) { return record.identity.uid; };

}  // namespace

Mirror::Mirror(const KubernetesSettings& settings, const std::vector<KnownJob>& known, Moment now)
    : settings_{settings}, last_tick_{now.steady}, last_sweep_{now.steady} {
  for (const KnownJob& job : known) {
    Tracked* tracked = touch(job.job.handle);
    if (tracked == nullptr) {
      expect(job.job.id);
      continue;
    }
    tracked->known = true;
    if (!job.run) continue;
    begin_run(*tracked, *job.run, now);
    tracked->run->started = job.started;
  }
}

void Mirror::see(Namespace ns) {
  const auto old = namespaces_.find(ns.name);
  if (old == namespaces_.end() ? ns.gone : old->second == ns) return;
  touch_all();
  if (ns.gone) {
    namespaces_.erase(old);
  } else {
    const std::string name = ns.name;
    namespaces_[name] = std::move(ns);
  }
}

void Mirror::see(Node node) {
  touched_nodes_.insert(node.spec.name);
  if (nodes_.update(std::move(node))) touch_all();
}

void Mirror::see(Workload workload) {
  Tracked* tracked = touch(workload.identity.handle());
  if (workload.id && expected_.erase(*workload.id) > 0) tracked->id = workload.id;
  tracked->workload = std::move(workload);
}

void Mirror::see(Pod pod) {
  const std::string uid = pod.identity.uid;
  drop_pod(uid);
  if (settings_.shadow) pod.run.clear();  // The runs of another bursar are not this one's.
  if (const auto own = std::exchange(pod.own_workload, nullptr)) see(*own);
  Tracked* tracked = touch(pod.handle);
  if (tracked != nullptr) {
    if (pod.gone && tracked->workload && tracked->identity.uid == uid) tracked->workload->gone = true;
    const std::optional<ActiveRun>& run = tracked->run;
    const bool just_bound = run && !run->started && !pod.node.empty() && run->placing.contains(uid);
    if (just_bound && last_tick_ - run->since > settings_.placement_timeout / 4) last_late_binding_ = last_tick_;
    observe_pod(*tracked, pod, effects_);
  }
  if (!pod.live() || (pod.node.empty() && tracked == nullptr)) return;

  const Pod& kept = pods_[uid] = std::move(pod);
  if (tracked != nullptr) tracked->pods.push_back(&kept);
  if (kept.node.empty()) return;
  pods_on_[kept.node].push_back(&kept);
  touched_nodes_.insert(kept.node);
}

void Mirror::drop_pod(const std::string& uid) {
  const auto found = pods_.find(uid);
  if (found == pods_.end()) return;
  const Pod& pod = found->second;
  if (Tracked* tracked = touch(pod.handle)) std::erase(tracked->pods, &pod);
  if (const auto on = pods_on_.find(pod.node); on != pods_on_.end()) {
    std::erase(on->second, &pod);
    if (on->second.empty()) pods_on_.erase(on);
    touched_nodes_.insert(pod.node);
  }
  pods_.erase(found);
}

void Mirror::replace(std::vector<Namespace> namespaces) {
  add_missing(namespaces, namespaces_, kItself, [](const Namespace& ns) { return ns.name; });
  for (Namespace& ns : namespaces) see(std::move(ns));
}

void Mirror::replace(std::vector<Node> nodes) {
  add_missing(nodes, nodes_.all(), kItself, [](const Node& node) { return node.spec.name; });
  for (Node& node : nodes) see(std::move(node));
}

void Mirror::replace(std::vector<Pod> pods) {
  add_missing(pods, pods_, kItself, kUidOf);
  for (Pod& pod : pods) see(std::move(pod));
}

void Mirror::replace(const Kind& kind, std::vector<Workload> workloads) {
  const auto of_kind = [&](const Tracked& tracked) {
    return tracked.workload && tracked.identity.kind == &kind ? &*tracked.workload : nullptr;
  };
  std::ranges::stable_sort(workloads, {}, &Workload::created);
  add_missing(workloads, tracked_, of_kind, kUidOf);
  for (Workload& workload : workloads) see(std::move(workload));
}

void Mirror::give_up_on(JobId submitted, std::string reason) {
  if (expected_.erase(submitted) > 0)
    effects_.events.emplace_back(JobGone{.id = submitted, .reason = std::move(reason)});
}

void Mirror::launch(LaunchOrder order, Moment now) {
  Tracked* tracked = touch(order.job.handle);
  if (tracked == nullptr) return;
  const int number = order.run;
  begin_run(*tracked, std::move(order), now);
  if (!tracked->run || tracked->run->order.run != number || tracked->run->launched) return;
  tracked->run->launched = true;
  tracked->run->since = now.steady;
}

void Mirror::set_time_limit(const TimeLimitOrder& order) {
  Tracked* tracked = touch(order.job.handle);
  if (tracked != nullptr && tracked->run && tracked->run->order.run == order.run)
    tracked->run->order.time_left = order.time_left;
}

void Mirror::stop(StopOrder order, Moment now) {
  Tracked* tracked = touch(order.job.handle);
  if (tracked == nullptr) return;
  if (tracked->run && !(tracked->run->ending && tracked->run->ending->order)) {
    effects_.remarks.push_back({.about = tracked->identity,
                                .reason = is_preemption(order.cause) ? "Preempted" : "Stopped",
                                .message = order.reason});
  }
  stop_run(*tracked, std::move(order), now);
}

void Mirror::discard(const std::string& handle, std::string reason, Discard why) {
  Tracked* tracked = touch(handle);
  if (tracked == nullptr) return;
  const bool refused = why == Discard::refused;
  effects_.remarks.push_back(
      {.about = tracked->identity, .reason = refused ? "Refused" : "Cancelled", .message = reason, .warning = refused});
  tracked->discard = why;
  tracked->discard_reason = std::move(reason);
  tracked->known = false;
  tracked->id.reset();
  tracked->notice.reset();
  tracked->last_run_ended = 0;  // If its owner asks again, that is a new job.
}

void Mirror::tell(const std::string& handle, Notice notice, Moment now) {
  const auto found = tracked_.find(handle);
  if (found == tracked_.end()) return;
  if (notice.kind == "retry") {
    found->second.retry = !found->second.known;
    touch(handle);
    return;
  }
  Tracked& tracked = found->second;
  if (notice.kind == "note") {
    effects_.remarks.push_back({.about = tracked.identity, .reason = "Note", .message = std::move(notice.text)});
    return;
  }
  tell_why_it_waits(tracked, std::move(notice), now, effects_);
}

}  // namespace bursar::kube
