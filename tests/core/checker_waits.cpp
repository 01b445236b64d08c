// That no job waits while it could run, and that the reason given for each wait is true.

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "checker.hpp"
#include "checker_basics.hpp"
#include "sim/baselines.hpp"

namespace bursar::testing {
namespace {

bool has_share_of(const Scheduler& scheduler, BudgetId budget, const std::string& cluster) {
  const BudgetTree& tree = scheduler.budgets();
  for (const Budget* above = tree.find(budget); above != nullptr; above = tree.parent_of(above->id)) {
    if (above->exhausted) return false;
  }
  return tree.portions(cluster)[tree.find(budget) - tree.budgets().data()].own > 0;
}

bool is_capped(const Scheduler& scheduler, BudgetId id, const std::string& cluster) {
  const Policy policy = policy_of(scheduler.settings());
  if (policy == Policy::quota || policy == Policy::priority) return true;
  const BudgetTree& tree = scheduler.budgets();
  for (const Budget* budget = tree.find(id); budget != nullptr; budget = tree.parent_of(budget->id)) {
    const Allocation allocation = budget->allocation_on(cluster);
    if (allocation.max_gpus || allocation.max_gpus_per_person) return true;
  }
  return false;
}

// The jobs that name a parent have what its children leave of its allotment.
bool is_over_allotment(const Scheduler& scheduler, BudgetId budget, const std::string& cluster) {
  Charge own_excess = 0;
  for (const BudgetStatus& status : scheduler.budget_statuses(cluster)) {
    if (status.standing > 1 && scheduler.budgets().is_within(budget, status.budget)) return true;
    const Budget* parent = scheduler.budgets().parent_of(status.budget);
    const Charge excess = status.used + status.promised - status.allotment;
    if (status.budget == budget) own_excess += excess;
    if (parent != nullptr && parent->id == budget) own_excess -= excess;
  }
  return own_excess > 0;
}

// How many nodes may be kept from this job for the debug lane.
int kept_from(const Scheduler& scheduler, const JobRequest& job, const std::string& cluster) {
  const Settings& settings = scheduler.settings();
  if (job.min_runtime <= settings.debug_min_runtime && job.gpus() <= settings.debug_gpus) return 0;
  const auto nodes = std::ranges::count_if(scheduler.nodes(), [&](const NodeStatus& node) {
    return node.spec.cluster == cluster && node.service == Service::up;
  });
  return static_cast<int>(settings.debug_nodes * static_cast<double>(nodes));
}

bool is_unplanned(const NodeStatus& node) {
  return node.booked_for.empty() && node.maintenance.empty() && node.reserved_for.empty();
}

}  // namespace

Checker::Options Checker::options_of(const Scheduler& scheduler, const JobRequest& job,
                                     const std::string& cluster) const {
  std::map<std::string, Options> by_type;
  for (const NodeStatus& node : scheduler.nodes()) {
    if (node.spec.cluster != cluster || node.service != Service::up || !may_run_on(job, node.spec)) continue;
    Options& options = by_type[needs_one_type(job) ? node.spec.gpu_type : ""];
    const auto beside = [&](const auto& counts) { return fits_beside(node, job, counts) ? 1 : 0; };
    const auto is_guaranteed = [&](const Stay& stay) {
      return stay.stuck || (!stay.stopped && is_protected(stay, scheduler.now()));
    };
    const bool is_elsewhere = frozen_.contains(job.id) && frozen_.at(job.id).node != node.spec.name;
    options.in_service += holds(node.spec.resources, job.each) && !is_elsewhere ? 1 : 0;
    // A run that is still protected may already be sure to leave all its nodes, for a booking on one or under its cap.
    const auto is_planned = [&](const std::string& name) { return !is_unplanned(scheduler.node(name).value()); };
    const auto stays = [&](const Stay& stay) {
      const bool is_in_the_way =
          std::ranges::any_of(stay.nodes, is_planned) || is_capped(scheduler, stay.job.budget, cluster);
      return is_guaranteed(stay) && !(is_in_the_way && scheduler.planned_stop(stay.job.id));
    };
    options.ignoring_promises += is_unplanned(node) ? beside(stays) : 1;
    if (!is_unplanned(node)) continue;
    options.idle += beside(any_stay);
    options.over_free_runs += beside([](const Stay& stay) { return stay.funded || stay.stuck; });
    options.over_unprotected_runs += beside(is_guaranteed);
  }
  Options best;
  for (const auto& [type, options] : by_type) {
    for (const auto count : {&Options::idle, &Options::over_free_runs, &Options::over_unprotected_runs,
                             &Options::ignoring_promises, &Options::in_service}) {
      best.*count = std::max(best.*count, options.*count);
    }
  }
  return best;
}

bool Checker::is_true(const Scheduler& scheduler, const JobRequest& job, const std::string& cluster,
                      WaitCause cause) const {
  const Options options = options_of(scheduler, job, cluster);
  const bool funded = job.min_runtime > Duration::zero() && has_share_of(scheduler, job.budget, cluster);
  const int kept = kept_from(scheduler, job, cluster);
  const bool has_roles = !job.roles.empty();  // They may be what finds no room.
  const Reserved* reserved = reservation_of(job, scheduler.now());
  switch (cause) {
    case WaitCause::clearing:
    case WaitCause::booked:
      return scheduler.booking(job.id).has_value();
    case WaitCause::no_nodes:
      return options.in_service < job.nodes || has_roles;
    case WaitCause::reservation:
      return reserved != nullptr && scheduler.now() < reserved->promise.terms.begin;
    case WaitCause::reservation_full:
      return reserved != nullptr;
    case WaitCause::max_gpus_per_person:
    case WaitCause::max_gpus:
      return is_capped(scheduler, job.budget, cluster);
    case WaitCause::idle_only:
      return job.idle_only && (options.idle - kept < job.nodes || has_roles);
    case WaitCause::no_idle_gpus:
      return !funded && (options.idle < job.nodes || has_roles);
    case WaitCause::protected_runs:
      return funded && (options.over_unprotected_runs - kept < job.nodes || has_roles);
    case WaitCause::outranked:
    case WaitCause::costly_victims:
    case WaitCause::next_pass:
      return (funded || reserved != nullptr || (has_roles && cause == WaitCause::next_pass)) &&
             options.ignoring_promises >= job.nodes;
    case WaitCause::debug_nodes:
      return funded && kept > 0;
    case WaitCause::overdrawn:
      // A stop or a refund can lower a standing at once, and the job is tried again within a minute.
      return funded && (is_over_allotment(scheduler, job.budget, cluster) ||
                        scheduler.now() < last_release_ + std::chrono::minutes{1});
    case WaitCause::not_covered:
    case WaitCause::never_covered:
    case WaitCause::unpaid_harm:
      return funded;
  }
  return false;
}

void Checker::check_waits(const Scheduler& scheduler) const {
  const std::vector<std::string> clusters = scheduler.clusters();
  for (const auto& [id, job] : waiting_) {
    const WaitCause cause = scheduler.wait_reason(id).cause;
    check_reserved_job(scheduler, job);
    for (const std::string& cluster : clusters) {
      if (!job.roles.empty() || job.idle_only || reservation_of(job, scheduler.now()) != nullptr) break;
      // It stays on its reservation's cluster after that has ended.
      if (job.reservation && reserved_.at(*job.reservation).promise.terms.cluster != cluster) continue;
      const bool funded = job.min_runtime > Duration::zero() && has_share_of(scheduler, job.budget, cluster);
      if (!funded || scheduler.booking(id) || is_capped(scheduler, job.budget, cluster)) continue;
      if (cause == WaitCause::overdrawn) continue;  // It would wait the same if the room were idle.
      const int room = options_of(scheduler, job, cluster).over_free_runs - kept_from(scheduler, job, cluster);
      require(room < job.nodes, id,
              fmt::format("a free job never delays a funded one, which waits as {}", name_of(cause)));
    }
    const auto is_true_on = [&](const std::string& cluster) { return is_true(scheduler, job, cluster, cause); };
    require(std::ranges::any_of(clusters, is_true_on), id,
            fmt::format("every wait has a true reason, which {} is not", name_of(cause)));
  }
}

}  // namespace bursar::testing
