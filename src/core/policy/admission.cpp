#include "core/policy/admission.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace bursar::core {
namespace {

std::string spelled(Duration duration) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(duration).count();
  if (seconds > 0 && seconds % 3600 == 0) return fmt::format("{}h", seconds / 3600);
  return seconds > 0 && seconds % 60 == 0 ? fmt::format("{}m", seconds / 60) : fmt::format("{}s", seconds);
}

std::optional<std::string> nonsense_in(const JobRequest& job) {
  if (job.nodes < 1) return "a job needs at least one node; ask for 1 or more";
  if (!job.each.covers({})) return "GPUs, CPUs and memory cannot be negative; ask for 0 or more";
  if (job.min_runtime < Duration::zero() || job.grace < Duration::zero() || job.restart < Duration::zero()) {
    return "a minimum runtime, a grace or a restart cannot be negative; give 0 or more";
  }
  return std::nullopt;
}

std::optional<std::string> breach_of_limits(const Settings& settings, const JobRequest& job) {
  if (job.min_runtime > settings.max_min_runtime) {
    return fmt::format("the minimum runtime is at most {}, not {}; lower it, and the job still runs on after it ends",
                       spelled(settings.max_min_runtime), spelled(job.min_runtime));
  }
  const bool free = job.min_runtime == Duration::zero();
  const Duration longest = free ? std::min(settings.max_free_grace, settings.max_grace) : settings.max_grace;
  if (job.grace > longest) {
    return fmt::format("the grace of a {} job is at most {}, not {}; lower it", free ? "free" : "funded",
                       spelled(longest), spelled(job.grace));
  }
  return std::nullopt;
}

// A budget whose max_gpus the job exceeds by itself.
const LedgerAccount* too_small_a_cap(const Cluster& cluster, const JobRequest& job) {
  for (const AccountIndex above : cluster.ledger()[cluster.ledger().account_of(job.budget)].path) {
    const std::optional<int> cap = cluster.ledger()[above].max_gpus;
    if (cap && job.gpus() > *cap) return &cluster.ledger()[above];
  }
  return nullptr;
}

std::string why_too_few_hold(const Cluster& cluster, const JobRequest& job, const Shape& shape) {
  const int capable = cluster.nodes().capability(shape).nodes;
  if (capable == 0) return "no one node has all of those GPUs, CPUs and memory; ask for less on each node";
  Shape mixed = shape;
  mixed.gpu_type = kMixedTypes;
  if (shape.needs_one_type() && cluster.nodes().capability(mixed).nodes >= job.nodes) {
    return fmt::format("the job needs {} nodes and at most {} have one type of GPU; ask for fewer, or for the type {}",
                       job.nodes, capable, kMixedGpuTypes);
  }
  return fmt::format("the job needs {} nodes and only {} can hold it; ask for fewer nodes", job.nodes, capable);
}

std::string why_no_nodes_hold(const Cluster& cluster, const JobRequest& job) {
  const std::optional<Shape> shape = cluster.shape_of(job);
  Resources largest;
  int suitable = 0;
  std::set<std::string_view> types;
  for (const Node& node : cluster.nodes().all()) {
    if (node.removed) continue;
    if (!node.spec.gpu_type.empty()) types.insert(node.spec.gpu_type);
    if (!shape || !Nodes::suits(node, *shape)) continue;
    ++suitable;
    largest += node.capacity - largest.toward(node.capacity);
  }
  if (!shape || suitable == 0) {
    if (job.allowed_nodes) return "no node matches the job's constraints; loosen them";
    if (job.gpu_type.empty()) return fmt::format("cluster {} has no nodes; wait until one joins", cluster.name());
    return fmt::format("no node has that type of GPU; {}",
                       types.empty() ? "leave the type out" : fmt::format("choose from {}", fmt::join(types, ", ")));
  }
  if (job.each.gpus > largest.gpus) {
    return fmt::format("no node has {} GPU{}: the largest has {}; ask for fewer on each node{}", job.each.gpus,
                       job.each.gpus == 1 ? "" : "s", largest.gpus, suitable > 1 ? ", and for more nodes" : "");
  }
  if (job.each.millicpus > largest.millicpus) {
    return fmt::format("no node has {:g} CPUs: the largest has {:g}; ask for fewer", job.each.millicpus / 1000.0,
                       largest.millicpus / 1000.0);
  }
  if (job.each.memory_mib > largest.memory_mib) {
    return fmt::format("no node has {} MiB of memory: the largest has {} MiB; ask for less", job.each.memory_mib,
                       largest.memory_mib);
  }
  return why_too_few_hold(cluster, job, *shape);
}

Refusal why_not(const Cluster& cluster, const BudgetTree& budgets, const JobRequest& job) {
  if (auto breach = breach_of_limits(cluster.settings(), job)) {
    return {cluster.settings().cluster.empty() ? *breach : fmt::format("on cluster {}, {}", cluster.name(), *breach)};
  }
  const std::optional<Shape> shape = cluster.shape_of(job);
  if (!shape || cluster.nodes().capability(*shape).nodes < job.nodes) return {why_no_nodes_hold(cluster, job)};
  const LedgerAccount& capped = *too_small_a_cap(cluster, job);
  return {fmt::format("the job needs {} GPUs and max_gpus of budget {} is {}; ask for fewer, or use another budget",
                      job.gpus(), budgets.find(capped.budget)->path, capped.max_gpus.value_or(0))};
}

Admission admission_to(const Cluster& cluster, const JobRequest& job) {
  const Shape shape = cluster.shape_of(job).value_or(Shape{});
  if (shape.min_runtime == Duration::zero()) return {.no_share = job.min_runtime > Duration::zero()};
  const MilliGpus rate = cluster.nodes().capability(shape).least_rate;
  const Charge allotment = cluster.ledger().whole_window_allotment(cluster.ledger().account_of(job.budget));
  return {.debug_lane = cluster.qualifies_for_lane(job, shape),
          .never_covered = rate * shape.min_runtime.count() > allotment,
          .rate = rate};
}

}  // namespace

bool may_use(const Cluster& cluster, const JobRequest& job) {
  return job.clusters.empty() || std::ranges::find(job.clusters, cluster.name()) != job.clusters.end();
}

bool is_within_limits(const Cluster& cluster, const JobRequest& job) {
  return !breach_of_limits(cluster.settings(), job);
}

bool could_run(const Cluster& cluster, const JobRequest& job) {
  if (!may_use(cluster, job)) return false;
  const std::optional<Shape> shape = cluster.shape_of(job);
  return shape && cluster.nodes().capability(*shape).nodes >= job.nodes && too_small_a_cap(cluster, job) == nullptr;
}

std::expected<Admission, Refusal> check_job(std::span<const Cluster> clusters, const Settings& settings,
                                            const BudgetTree& budgets, const JobRequest& job) {
  const Budget* budget = budgets.find(job.budget);
  if (budget == nullptr || budget->retired)
    return std::unexpected(Refusal{"that budget does not exist; choose another"});
  if (auto nonsense = nonsense_in(job)) return std::unexpected(Refusal{std::move(*nonsense)});
  if (clusters.empty()) {
    return std::unexpected(
        Refusal{breach_of_limits(settings, job).value_or("there are no nodes yet; wait until one joins")});
  }
  for (const std::string& name : job.clusters) {
    if (std::ranges::find(clusters, name, &Cluster::name) != clusters.end()) continue;
    std::vector<std::string_view> names;
    for (const Cluster& cluster : clusters) names.emplace_back(cluster.name());
    return std::unexpected(
        Refusal{fmt::format("no cluster of that name has nodes; choose from {}", fmt::join(names, ", "))});
  }

  std::optional<Admission> best;
  for (const Cluster& cluster : clusters) {
    if (!could_run(cluster, job) || !is_within_limits(cluster, job)) continue;
    if (!best || best->no_share) best = admission_to(cluster, job);
  }
  if (best) return *best;
  const auto nearest = std::ranges::max_element(
      clusters, {}, [&](const Cluster& cluster) { return std::pair{may_use(cluster, job), could_run(cluster, job)}; });
  return std::unexpected(why_not(*nearest, budgets, job));
}

}  // namespace bursar::core
