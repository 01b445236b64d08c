#include "core/policy/admission.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/policy/reserved_room.hpp"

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
  const bool is_one_gpu = job.gpus() == 1 && job.most_nodes() == 1 && job.roles.empty();
  if (job.gpu_memory_mib < 0 || (job.gpu_memory_mib > 0 && !is_one_gpu))
    return "a part of a GPU is for a job with one GPU on one node; ask for whole GPUs instead";
  const auto is_sound = [](const JobRole& role) { return role.count > 0 && role.each.covers({}); };
  if (!std::ranges::all_of(job.roles, is_sound) || (!job.roles.empty() && job.most_nodes() > job.nodes))
    return "each role needs at least one pod and nothing negative, and a job with roles cannot have a range of nodes";
  if (std::min({job.min_runtime, job.grace, job.restart}) < Duration::zero())
    return "a minimum runtime, a grace or a restart cannot be negative; give 0 or more";
  return std::nullopt;
}

// A budget whose max_gpus or max_gpus_per_person the job exceeds by itself.
const LedgerAccount* too_small_a_cap(const Cluster& cluster, const JobRequest& job) {
  for (const AccountIndex above : cluster.ledger()[cluster.ledger().account_of(job.budget)].path) {
    const LedgerAccount& account = cluster.ledger()[above];
    if (job.gpus() > account.max_gpus_per_person.value_or(INT_MAX)) return &account;
    if (job.gpus() > account.max_gpus.value_or(INT_MAX) && cluster.find_reservation(job.reservation) == nullptr)
      return &account;
  }
  return nullptr;
}

std::string why_no_node_suits(const Cluster& cluster, const JobRequest& job) {
  std::set<std::string_view> types;
  int largest_mib = 0;
  for (const Node& node : cluster.nodes().all() | std::views::filter(std::not_fn(&Node::removed))) {
    if (!node.spec.gpu_type.empty()) types.insert(node.spec.gpu_type);
    largest_mib = std::max(largest_mib, node.shareable_mib);
  }
  if (const int mib = job.gpu_memory_mib; mib > 0 && cluster.nodes().find_type(job.gpu_type)) {
    if (largest_mib == 0) return fmt::format("no GPU of cluster {} can be shared; ask for a whole one", cluster.name());
    if (mib <= largest_mib) return "no GPU that the job may use has so much memory; loosen its constraints";
    return fmt::format("no GPU has {} MiB of memory: the largest has {} MiB; ask for less", mib, largest_mib);
  }
  if (job.allowed_nodes) return "no node matches the job's constraints; loosen them";
  const std::string choice = fmt::format("{}", fmt::join(types, ", "));
  if (!job.gpu_type.empty())
    return "no node has that type of GPU; " + (types.empty() ? "leave the type out" : "choose from " + choice);
  if (types.empty()) return fmt::format("cluster {} has no nodes; wait until one joins", cluster.name());
  return "there are only MIG instances; ask for a part of a GPU, or for one of the types " + choice;
}

std::string why_too_few_hold(const Cluster& cluster, const JobRequest& job, Shape shape) {
  Resources largest;
  int suitable = 0;
  for (const Node& node : cluster.nodes().all()) {
    if (node.removed || !Nodes::suits(node, shape)) continue;
    ++suitable;
    largest += node.capacity - largest.toward(node.capacity);
  }
  if (suitable == 0) return why_no_node_suits(cluster, job);
  const auto [gpus, millicpus, mib] = job.each;
  if (gpus > largest.gpus) {
    return fmt::format("no node has {} GPU{}: the largest has {}; ask for fewer on each node{}", gpus,
                       gpus == 1 ? "" : "s", largest.gpus, suitable > 1 ? ", and for more nodes" : "");
  }
  if (const int most = largest.millicpus; millicpus > most)
    return fmt::format("no node has {:g} CPUs: the largest has {:g}; ask for fewer", millicpus / 1e3, most / 1e3);
  if (mib > largest.memory_mib)
    return fmt::format("no node has {} MiB of memory: the largest has {} MiB; ask for less", mib, largest.memory_mib);
  const int capable = cluster.nodes().capability(shape).nodes;
  if (capable == 0) return "no one node has all of those GPUs, CPUs and memory; ask for less on each node";
  if (shape.needs_one_type()) shape.gpu_type = kMixedTypes;
  if (cluster.nodes().capability(shape).nodes < job.nodes)
    return fmt::format("the job needs {} nodes and only {} can hold it; ask for fewer nodes", job.nodes, capable);
  return fmt::format("the job needs {} nodes and at most {} have one type of GPU; ask for fewer, or for the type {}",
                     job.nodes, capable, kMixedGpuTypes);
}

Refusal why_not(const Cluster& cluster, const BudgetTree& budgets, const JobRequest& job) {
  if (auto breach = breach_of_limits(cluster.settings(), job))
    return {cluster.settings().cluster.empty() ? *breach : fmt::format("on cluster {}, {}", cluster.name(), *breach)};
  if (auto misfit = misfit_in_reservation(cluster, job)) return {std::move(*misfit)};
  const std::optional<Shape> shape = cluster.shape_of(job);
  if (!shape) return {why_no_node_suits(cluster, job)};
  if (cluster.nodes().capability(*shape).nodes < job.nodes) return {why_too_few_hold(cluster, job, *shape)};
  const LedgerAccount* capped = too_small_a_cap(cluster, job);
  if (capped == nullptr) return {"the nodes cannot hold the pods of all its roles at once; ask for less"};
  const bool per_person = job.gpus() > capped->max_gpus_per_person.value_or(INT_MAX);
  return {fmt::format("the job needs {} GPUs and {} of budget {} is {}; ask for fewer, or use another budget",
                      job.gpus(), per_person ? "max_gpus_per_person" : "max_gpus", budgets.find(capped->budget)->path,
                      (per_person ? capped->max_gpus_per_person : capped->max_gpus).value_or(0))};
}

Admission admission_to(const Cluster& cluster, const JobRequest& job) {
  const Shape shape = cluster.shape_of(job).value_or(Shape{});
  if (shape.min_runtime == Duration::zero()) return {.no_share = job.min_runtime > Duration::zero()};
  const MilliGpus rate = cluster.nodes().capability(shape).least_rate;
  const Charge allotment = cluster.ledger().whole_window_allotment(cluster.ledger().account_of(job.budget));
  return {.debug_lane = cluster.qualifies_for_lane(job, shape),
          .never_covered = !shape.reservation && rate * shape.min_runtime.count() > allotment,
          .rate = rate};
}

}  // namespace

std::optional<std::string> breach_of_limits(const Settings& settings, const JobRequest& job) {
  if (job.min_runtime > settings.max_min_runtime) {
    return fmt::format("the minimum runtime is at most {}, not {}; lower it, and the job still runs on after it ends",
                       spelled(settings.max_min_runtime), spelled(job.min_runtime));
  }
  const bool free = job.min_runtime == Duration::zero() && !job.reservation;
  const Duration longest = free ? std::min(settings.max_free_grace, settings.max_grace) : settings.max_grace;
  if (job.grace > longest) {
    return fmt::format("the grace of a {} job is at most {}, not {}; lower it", free ? "free" : "funded",
                       spelled(longest), spelled(job.grace));
  }
  return std::nullopt;
}

bool may_use(const Cluster& cluster, const JobRequest& job) {
  return job.clusters.empty() || std::ranges::find(job.clusters, cluster.name()) != job.clusters.end();
}

const Cluster* home_of(std::span<const Cluster> clusters, const JobRequest& job) {
  const auto home = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
    return cluster.find_reservation(job.reservation) != nullptr || cluster.suspension(job.id);
  });
  return home == clusters.end() ? nullptr : &*home;
}

bool could_run(const Cluster& cluster, const JobRequest& job) {
  if (!may_use(cluster, job) || misfit_in_reservation(cluster, job)) return false;
  const std::optional<Shape> shape = cluster.shape_of(job);
  return shape && cluster.nodes().capability(*shape).nodes >= job.nodes &&
         cluster.nodes().could_hold_roles(*shape, false) && too_small_a_cap(cluster, job) == nullptr;
}

std::expected<Admission, Refusal> check_job(std::span<const Cluster> clusters, const Settings& settings,
                                            const BudgetTree& budgets, const JobRequest& job) {
  const auto refused = [](std::string why) { return std::unexpected(Refusal{std::move(why)}); };
  const Budget* budget = budgets.find(job.budget);
  if (budget == nullptr || budget->retired) return refused("that budget does not exist; choose another");
  if (const auto nonsense = nonsense_in(job)) return refused(*nonsense);
  if (clusters.empty())
    return refused(breach_of_limits(settings, job).value_or("there are no nodes yet; wait until one joins"));
  const auto names = clusters | std::views::transform(&Cluster::name);
  if (std::ranges::any_of(job.clusters, [&](const std::string& name) { return std::ranges::count(names, name) == 0; }))
    return refused(fmt::format("no cluster of that name has nodes; choose from {}", fmt::join(names, ", ")));
  if (const Cluster* home = home_of(clusters, job)) {
    if (!may_use(*home, job))
      return refused(fmt::format("its GPUs are on cluster {}; name that, or none", home->name()));
    clusters = {home, 1};
  }
  std::optional<Admission> best;
  for (const Cluster& cluster : clusters) {
    if (!could_run(cluster, job) || breach_of_limits(cluster.settings(), job)) continue;
    if (!best || best->no_share) best = admission_to(cluster, job);
  }
  if (best) return *best;
  const auto nearest = std::ranges::max_element(
      clusters, {}, [&](const Cluster& cluster) { return std::pair{may_use(cluster, job), could_run(cluster, job)}; });
  return std::unexpected(why_not(*nearest, budgets, job));
}

}  // namespace bursar::core
