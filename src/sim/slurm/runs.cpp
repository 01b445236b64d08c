// Where a job goes, whom it preempts, and its run.

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>
#include <utility>

#include "formats/text.hpp"
#include "sim/slurm/controller.hpp"

namespace bursar::slurm_model {
namespace {

Allocation& allocation_of(NodeState& node, JobId job) {
  return *std::ranges::find(node.allocations, job, &Allocation::job);
}

bool is_clear_for(const NodeState& node, const Resources& need) {
  Resources room = node.capacity;
  for (const Allocation& each : node.allocations) {
    if (each.launched) room -= each.held;
  }
  return room.covers(need);
}

}  // namespace

NodeState& Controller::state_of(const NodeSpec& spec) { return *std::ranges::find(nodes_, &spec, &NodeState::spec); }

void Controller::set_service(const NodeSpec& spec, Service service) {
  NodeState& node = state_of(spec);
  node.service = service;
  changed_ = true;
  if (service == Service::up) return;
  for (const Allocation& each : std::vector{node.allocations}) {
    if (each.launched) continue;
    Job& job = jobs_.at(each.job);
    release(job);
    enqueue(job, job.eligible);
  }
}

// Slurm lets the nodes of a job that names no type differ.
bool Controller::suits(const NodeState& node, const Job& job) {
  const std::string& type = job.request->gpu_type;
  return node.service == Service::up &&
         (type.empty() || same_ignoring_case(type, node.spec->gpu_type) || same_ignoring_case(type, kMixedGpuTypes));
}

bool Controller::may_start(const Job& job) const {
  if (job.eligible > now_) return false;
  return std::ranges::all_of(under_cap_, [&](const auto& cap) {
    return cap.second >= job.request->gpus() || !scenario_->budgets.is_within(job.request->budget, cap.first);
  });
}

bool Controller::has_room(const NodeState& node, const Job& job) const {
  return node.room(job.funded).covers(job.request->each) && suits(node, job) &&
         (node.plans.empty() || now_ + job.limit <= node.plans.front().begin);
}

bool Controller::fits_now(const Job& job, std::span<const std::uint32_t> among) const {
  int missing = job.request->nodes;
  return std::ranges::any_of(among,
                             [&](std::uint32_t place) { return has_room(nodes_[place], job) && --missing == 0; });
}

Controller::NodeList Controller::nodes_with_room(int gpus) const {
  NodeList open;
  for (std::uint32_t place = 0; place < nodes_.size(); ++place) {
    if (nodes_[place].room(true).gpus >= gpus) open.push_back(place);
  }
  return open;
}

// Idle GPUs before those that must be preempted, and the tightest fit, as cons_tres packs.
void Controller::allocate(Job& job, std::span<const std::uint32_t> among, Plan& plan) {
  const JobRequest& request = *job.request;
  std::ranges::copy_if(among, std::back_inserter(job.nodes),
                       [&](std::uint32_t place) { return has_room(nodes_[place], job); });
  std::ranges::sort(job.nodes, {}, [&](std::uint32_t place) {
    const NodeState& node = nodes_[place];
    return std::tuple{!node.idle.covers(request.each), node.room(job.funded).gpus, -node.idle.gpus, place};
  });
  job.nodes.resize(static_cast<std::size_t>(request.nodes));
  std::ranges::sort(job.nodes);
  const Allocation allocation{
      .job = request.id, .held = request.each, .limit_ends = now_ + job.limit, .scavenger = !job.funded};
  for (const std::uint32_t place : job.nodes) {
    NodeState& node = nodes_[place];
    preempt_for(job, node, plan);
    node.allocations.insert(
        std::ranges::upper_bound(node.allocations, allocation.limit_ends, {}, &Allocation::limit_ends), allocation);
    node.recount();
  }
  count_held(job, 1);
  clearing_.push_back(&job);
  launch_cleared(plan);
}

// Those with the fewest nodes first, until the job fits. Any that then prove needless are spared.
void Controller::preempt_for(const Job& job, NodeState& node, Plan& plan) {
  Resources room = node.idle;
  std::vector<Job*> victims;
  for (const Allocation& each : node.allocations) {
    if (each.leaving) room += each.held;
    if (each.scavenger && !each.leaving) victims.push_back(&jobs_.at(each.job));
  }
  std::ranges::sort(victims, std::greater{}, [](const Job* run) {
    return std::tuple{run->request->nodes, run->request->each.gpus, run->request->id};
  });
  for (const Job* victim : victims) room += victim->request->each;
  for (Job* victim : victims) {
    if ((room - victim->request->each).covers(job.request->each)) {
      room -= victim->request->each;
    } else {
      signal(*victim, StopCause::funded_job, plan);
    }
  }
}

void Controller::signal(Job& job, StopCause cause, Plan& plan) {
  job.signalled = true;
  for (const std::uint32_t place : job.nodes) {
    allocation_of(nodes_[place], job.request->id).leaving = true;
    nodes_[place].recount();
  }
  plan.stops.push_back({.job = job.request->id, .stop = Stop{.at = now_, .reason = {.cause = cause}}});
}

void Controller::release(Job& job) {
  if (!job.nodes.empty()) count_held(job, -1);
  for (const std::uint32_t place : std::exchange(job.nodes, {})) {
    std::erase_if(nodes_[place].allocations, [&](const Allocation& each) { return each.job == job.request->id; });
    nodes_[place].recount();
  }
  std::erase(clearing_, &job);
  job.signalled = false;
  changed_ = true;
}

void Controller::count_held(const Job& job, int sign) {
  for (auto& [budget, left] : under_cap_) {
    if (scenario_->budgets.is_within(job.request->budget, budget)) left -= sign * job.request->gpus();
  }
}

// The room is held for a job while its victims have their grace, which is more than Slurm promises.
void Controller::launch_cleared(Plan& plan) {
  std::erase_if(clearing_, [&](Job* job) {
    const JobRequest& request = *job->request;
    const auto is_clear = [&](std::uint32_t place) { return is_clear_for(nodes_[place], request.each); };
    if (!std::ranges::all_of(job->nodes, is_clear)) return false;
    job->start = job->charged_until = now_;
    Run& run = plan.starts.emplace_back(Run{.job = request.id,
                                            .number = ++job->runs,
                                            .cluster = cluster_,
                                            .funded = job->funded,
                                            .protected_until = kNever});
    for (const std::uint32_t place : job->nodes) {
      allocation_of(nodes_[place], request.id).launched = true;
      run.nodes.push_back(nodes_[place].spec->name);
    }
    return true;
  });
}

// A scenario's drain requeues each run when its minimum runtime is over, under every policy.
void Controller::empty_drained_nodes(Plan& plan) {
  for (const NodeState& node : nodes_) {
    if (node.service == Service::up) continue;
    for (const Allocation& each : node.allocations) {
      Job& job = jobs_.at(each.job);
      const Time due = job.start + (job.funded ? job.request->min_runtime : Duration{});
      if (due > now_) plan.next_pass = std::min(plan.next_pass, due);
      if (due <= now_ && !job.signalled) signal(job, StopCause::drain, plan);
    }
  }
}

}  // namespace bursar::slurm_model
