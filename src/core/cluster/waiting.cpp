#include "core/cluster/waiting.hpp"

#include <algorithm>

#include "core/cluster/handover.hpp"

namespace bursar::core {
namespace {

bool is_ranked(const JobRequest& request) { return request.first || request.priority != 0; }

Cluster::NodeList shared_list(Cluster& cluster, const Cluster::NodeList& names) {
  std::erase_if(cluster.node_lists, [](const Cluster::NodeList& list) { return list.use_count() == 1; });
  const auto same = std::ranges::find_if(cluster.node_lists, [&](const auto& list) { return *list == *names; });
  return same != cluster.node_lists.end() ? *same : cluster.node_lists.emplace_back(names);
}

void fit_to_cluster(Cluster& cluster, LiveJob& job) {
  job.shape = shape_of(cluster, job.request).value_or(Shape{});
  if (job.booked_by) job.shape.min_runtime = job.request.min_runtime;  // A promise outlives its budget's share.
  job.funded = job.shape.min_runtime > Duration::zero();
  job.exceeds_debug = job.shape.exceeds_debug(cluster.settings);
  job.rate = job.funded ? cluster.nodes.capability(job.shape).least_rate : 0;
}

void release_booked_nodes(Cluster& cluster, const LiveJob& job) {
  for (const NodeIndex node : job.nodes) {
    cluster.nodes.change(node, [](Node& booked) { booked.booked_for.reset(); });
    cluster.nodes.freshen(node);
  }
}

// Those that gave way to an overdue job may have idle and lent GPUs at once, before free jobs take them.
void stop_giving_way(Cluster& cluster) {
  cluster.funded.review_all_by(cluster.now);
  cluster.nodes.index(Depth::open).scan(1, [&](NodeIndex node) {
    cluster.nodes.freshen(node);
    return true;
  });
}

Commitment commitment_of(const LiveJob& job, MilliGpus rate) {
  Commitment commitment;
  if (job.phase <= Phase::waiting) return commitment;
  if (!job.funded) return {.free_gpus = job.shape.gpus()};

  const Charge min_charge = rate * job.shape.min_runtime.count();
  if (job.phase == Phase::booked) {
    commitment.booked = min_charge;
  } else if (job.phase < Phase::running) {
    commitment.reserved = min_charge;
  } else if (job.is_protected) {
    commitment = Commitment::protection(rate, job.protected_until());
  }
  if (job.phase != Phase::booked && job.phase != Phase::stopping) commitment.holding = rate;
  commitment.funded_gpus = job.shape.gpus();
  return commitment;
}

}  // namespace

bool has_share(const Cluster& cluster, BudgetId budget) {
  return cluster.ledger[cluster.ledger.account_of(budget)].fraction() > 0;
}

std::optional<Shape> shape_of(const Cluster& cluster, const JobRequest& request) {
  const std::optional<TypeIndex> type = cluster.nodes.find_type(request.gpu_type);
  if (!type) return std::nullopt;
  return Shape{.nodes = request.nodes,
               .each = request.each,
               .gpu_type = *type,
               .allowed_nodes = request.allowed_nodes.get(),
               .min_runtime = has_share(cluster, request.budget) ? request.min_runtime : Duration::zero(),
               .grace = request.grace};
}

bool qualifies_for_lane(const Cluster& cluster, const JobRequest& request, const Shape& shape) {
  const Settings& settings = cluster.settings;
  return settings.policy == Policy::bursar && request.past_runs == 0 && shape.min_runtime > Duration::zero() &&
         !shape.exceeds_debug(settings);
}

void transition(Cluster& cluster, JobIndex index, Phase next) {
  LiveJob& job = cluster.jobs[index];
  Queue& queue = job.funded ? cluster.funded : cluster.free;
  const auto count = [&](int sign) {
    if (job.waits()) cluster.queued_gpus += sign * job.shape.gpus();
    if (job.runs()) (job.funded ? cluster.funded_gpus : cluster.free_gpus) += sign * job.shape.gpus();
  };
  if (job.phase == Phase::waiting) queue.remove(job.account, job, index);
  if (job.phase == Phase::waiting && job.in_lane) cluster.lane.remove(job.person, job, index);
  if (job.phase == Phase::booked) std::erase(cluster.booked, index);
  count(-1);
  job.phase = next;
  count(1);
  if (job.phase == Phase::waiting) queue.add(job.account, job, index);
  if (job.phase == Phase::waiting && job.in_lane) cluster.lane.add(job.person, job, index);
  if (job.phase == Phase::booked) cluster.booked.push_back(index);
  recommit(cluster, job);
}

JobIndex admit(Cluster& cluster, JobRequest request) {
  auto index = static_cast<JobIndex>(cluster.jobs.size());
  if (cluster.vacant_jobs.empty()) {
    cluster.jobs.emplace_back();
  } else {
    index = cluster.vacant_jobs.back();
    cluster.vacant_jobs.pop_back();
  }
  cluster.jobs_by_id.emplace(request.id, index);
  cluster.nodes.intern_type(request.gpu_type);
  if (request.allowed_nodes) request.allowed_nodes = shared_list(cluster, request.allowed_nodes);

  LiveJob& job = cluster.jobs[index];
  job = {.spender = cluster.ledger.open_spender(request.budget, request.person),
         .person = cluster.allowances.open(request.person),
         .waiting_since = std::min(request.submitted, cluster.now),
         .request = std::move(request)};
  if (const auto requeued = cluster.requeued_at.extract(job.request.id)) job.waiting_since = requeued.mapped();
  job.account = cluster.ledger.account_of_spender(job.spender);
  if (is_ranked(job.request)) ++cluster.ranked_jobs[job.account];
  if (job.request.each.gpus == 0) ++cluster.gpuless_jobs;
  fit_to_cluster(cluster, job);
  return index;
}

void enqueue(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  job.nodes.clear();
  fit_to_cluster(cluster, job);
  job.in_lane = qualifies_for_lane(cluster, job.request, job.shape);
  transition(cluster, index, Phase::waiting);
}

void dequeue(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  if (!job.waits()) return;
  if (job.phase == Phase::waiting) {
    if (std::erase(cluster.overdue, index) > 0) stop_giving_way(cluster);
  } else if (job.phase == Phase::booked) {
    release_booked_nodes(cluster, job);
    cluster.funded.review_by(job.account, cluster.now);  // The budget's next job may now be due a booking.
  } else {
    give_back_room(cluster, index);
  }
  if (cluster.saving_for[job.account] == job.request.id) {
    cluster.saving_for[job.account].reset();
    cluster.funded.review_by(job.account, cluster.now);
  }
  transition(cluster, index, Phase::gone);
  job.in_lane = job.is_protected = false;
}

void discard(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  if (job.phase > Phase::waiting) cluster.funded.review_all_by(cluster.now);  // It counted against its budget.
  dequeue(cluster, index);
  std::erase(cluster.broken_promises, index);
  if (is_ranked(job.request)) --cluster.ranked_jobs[job.account];
  if (job.request.each.gpus == 0) --cluster.gpuless_jobs;
  cluster.jobs_by_id.erase(job.request.id);
  job.request.allowed_nodes.reset();
  cluster.vacant_jobs.push_back(index);
}

void book(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes, Time start_by, BookingCause cause) {
  LiveJob& job = cluster.jobs[index];
  if (job.phase == Phase::booked) {
    release_booked_nodes(cluster, job);
  } else {
    dequeue(cluster, index);
    transition(cluster, index, Phase::booked);
  }
  job.nodes = std::move(nodes);
  job.booked_at = cluster.now;
  job.booked_by = start_by;
  for (const NodeIndex node : job.nodes) cluster.nodes.change(node, [&](Node& booked) { booked.booked_for = index; });
  cluster.plan.bookings.push_back(booking_of(cluster, job, cause));
}

Booking booking_of(const Cluster& cluster, const LiveJob& job, BookingCause cause) {
  return {.job = job.request.id,
          .made = job.booked_at,
          .start_by = job.phase == Phase::clearing ? job.start : job.booked_by.value_or(kNever),
          .nodes = names_of(cluster, job.nodes),
          .cause = cause};
}

void set_budgets(Cluster& cluster, const BudgetTree& tree) {
  const std::vector<ShareStep> changed = cluster.ledger.set_budgets(tree, cluster.name);
  cluster.plan.shares.insert(cluster.plan.shares.end(), changed.begin(), changed.end());
  cluster.saving_for.resize(cluster.ledger.size());
  cluster.ranked_jobs.resize(cluster.ledger.size());
  for (JobIndex index = 0; index < cluster.jobs.size(); ++index) {
    const LiveJob& job = cluster.jobs[index];
    if (job.phase != Phase::waiting || job.request.min_runtime == Duration::zero()) continue;
    if (job.funded == has_share(cluster, job.request.budget)) continue;
    dequeue(cluster, index);
    enqueue(cluster, index);
  }
  for (Queue* queue : {&cluster.funded, &cluster.free, &cluster.lane}) queue->review_all_by(cluster.now);
}

void recommit(Cluster& cluster, LiveJob& job) {
  const Commitment commitment = commitment_of(job, job.rate);
  cluster.ledger.commit(job.spender, std::exchange(job.commitment, commitment), commitment);

  const bool draws = job.in_lane && job.is_protected;
  const Commitment drawn = draws ? commitment_of(job, job.shape.gpus() * kOneGpu) : Commitment{};
  cluster.allowances.commit(job.person, std::exchange(job.lane_commitment, drawn), drawn);
}

}  // namespace bursar::core
