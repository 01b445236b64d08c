#include "server/health/healer.hpp"

#include <algorithm>
#include <ranges>

#include "os/log.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

// A stuck run will never leave by itself, and may be the very thing that the repair is for.
bool is_empty_for_repair(const Scheduler& scheduler, const NodeState& node) {
  const NodeStatus status = scheduler.node(node.ref()).value();
  return status.held_by_others == Resources{} &&
         std::ranges::all_of(status.jobs, [&](JobId job) { return node.health.stuck.contains(job); });
}

}  // namespace

void Healer::tick(Context& context) {
  for (NodeState& node : nodes_.all() | std::views::values) {
    if (!node.present) continue;
    refresh_health(context, node);
    attend(context, node);
  }
}

void Healer::attend(Context& context, NodeState& node) {
  const Cluster& cluster = context.clusters().at(node.cluster);
  if (node.probing || !cluster.synced || cluster.shadow) return;
  Probe probe{.node = node.name,
              .cluster = node.cluster,
              .settings = settings_.get(),
              .gpus = cluster.engine->gpus(),
              .cancel = stop_.get_token()};
  const bool has_check = !probe.settings->check.empty() || probe.gpus;
  if (node.health.wants_repair(context.now(), probe.settings->rules) &&
      is_empty_for_repair(context.scheduler(), node)) {
    start_repair(context, node, std::move(probe));
  } else if ((has_check || node.health.fault) && context.now() >= node.next_check) {
    start_check(context, node, std::move(probe));
  }
}

void Healer::start_check(Context& context, NodeState& node, Probe probe) {
  constexpr Duration kTickSlack{500};  // Or an interval of whole ticks would often take one more.
  node.next_check = context.now() + probe.settings->interval - kTickSlack;
  run(
      context, node, checkers_, [probe = std::move(probe)] { return check_node(probe); },
      [this](Context& later, NodeState& checked, const CheckResult& result) {
        nodes_.checked(later, checked, result, settings_->rules);
      });
}

void Healer::start_repair(Context& context, NodeState& node, Probe probe) {
  node.health.begin_repair();
  apply_health(context, node);
  log_info("repairing node {}, try {}", node.label, node.health.fault->repairs);
  run(
      context, node, repairers_,
      [probe = std::move(probe), reason = node.health.fault->reason] { return repair_node(probe, reason); },
      [](Context& later, NodeState& repaired, const CheckResult& result) {
        if (!result.ok) log_warning("the repair of node {} failed: {}", repaired.label, result.output);
        repaired.health.end_repair(result.at, result.ok);
        repaired.next_check = result.at;
        apply_health(later, repaired);
      });
}

void Healer::run(Context& context, NodeState& node, Workers& workers, std::function<CheckResult()> probe,
                 Verdict verdict) {
  node.probing = true;
  const auto deliver = [this, key = NodeStates::Key{node.cluster, node.name}, generation = generation_,
                        verdict = std::move(verdict)](Context& later, std::optional<CheckResult> result) {
    if (generation != generation_) return;
    nodes_.all().at(key).probing = false;
    NodeState* probed = nodes_.find({key.first, key.second});
    if (probed == nullptr) return;
    if (!result) {
      probed->health.end_repair(later.now(), false);
      return;
    }
    result->at = later.now();
    verdict(later, *probed, *result);
    attend(later, *probed);
  };
  const auto task = [this, probe = std::move(probe), deliver](ReadingConnection& /*unused*/) {
    // It may have waited its turn while another server became the leader.
    const std::optional<CheckResult> result = may_act_() ? std::optional{probe()} : std::nullopt;
    if (!stop_.stop_requested()) tasks_.post([deliver, result](Context& later) { deliver(later, result); });
  };
  context.after_commit([&workers, task] { workers.run(task); });
}

void Healer::stop() {
  stop_.request_stop();
  checkers_.stop();
  repairers_.stop();
}

}  // namespace bursar
