#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/kubernetes/protocol/tracked.hpp"

namespace bursar::kube {

// bursar's picture of the cluster: objects and orders go in, and effects come out. It has no I/O, clock or thread.
class Mirror {
 public:
  Mirror(const KubernetesSettings& settings, const std::vector<KnownJob>& known, Moment now);

  // What changed; a record that is `gone` removes its object.
  void see(Namespace ns);
  void see(Node node);
  void see(Pod pod);
  void see(Workload workload);

  // A whole list: whatever is missing from it went unseen.
  void replace(std::vector<Namespace> namespaces);
  void replace(std::vector<Node> nodes);
  void replace(std::vector<Pod> pods);
  void replace(const Kind& kind, std::vector<Workload> workloads);

  void expect(JobId submitted) { expected_.insert(submitted); }  // Its Job is being created.
  void give_up_on(JobId submitted, std::string reason);
  void launch(LaunchOrder order, Moment now);
  void stop(StopOrder order, Moment now);
  void set_time_limit(const TimeLimitOrder& order);
  void discard(const std::string& handle, std::string reason, Discard why);
  void tell(const std::string& handle, Notice notice, Moment now);

  // Steps whatever has changed or waits on the clock. `in_touch_since` is as in Surroundings.
  Effects advance(Moment now, Time in_touch_since);

  [[nodiscard]] bool manages_a_namespace() const { return !namespaces_.empty(); }
  [[nodiscard]] std::vector<Namespace> managed_namespaces() const;
  [[nodiscard]] std::vector<LogSource> running_pods(const std::string& handle) const;

 private:
  Tracked* touch(const std::string& handle);  // Null for a handle that is not one.
  void touch_all();
  void touch_run_nodes(const Tracked& tracked);
  void drop_pod(const std::string& uid);
  void wake_waiting(Moment now);
  void step_one(const std::string& handle, Surroundings around);
  [[nodiscard]] Resources held_by_others(const std::string& node) const;
  std::vector<EngineEvent> report_nodes(Moment now);

  const KubernetesSettings& settings_;
  std::map<std::string, Namespace, std::less<>> namespaces_;
  Nodes nodes_;
  std::unordered_map<std::string, Pod> pods_;  // The live ones, by uid.
  std::unordered_map<std::string, std::vector<const Pod*>> pods_on_;
  std::unordered_map<std::string, Tracked> tracked_;  // By handle.
  std::set<JobId> expected_;

  std::vector<std::string> touched_;  // In order, which is the order of arrival in the queue.
  std::unordered_set<std::string> is_touched_;
  std::set<std::string> waiting_;
  std::set<std::string> touched_nodes_;
  std::unordered_map<std::string, NodeSeen> reported_nodes_;
  bool all_touched_ = false;
  Time last_tick_;
  Time last_sweep_;
  Time last_late_binding_;
  Effects effects_;
};

}  // namespace bursar::kube
