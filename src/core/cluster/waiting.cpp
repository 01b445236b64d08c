#include <algorithm>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

Commitment commitment_of(const LiveJob& job) {
  Commitment commitment;
  if (job.phase <= Phase::waiting) return commitment;
  if (!job.funded) return {.free_gpus = job.shape.gpus()};

  if (job.phase == Phase::booked) {
    commitment.booked = job.min_charge();
  } else if (job.phase < Phase::running) {
    commitment.reserved = job.min_charge();
  } else if (job.is_protected) {
    commitment = Commitment::protection(job.rate, job.protected_until());
  }
  if (job.phase != Phase::booked && job.phase != Phase::stopping) commitment.holding = job.rate;
  if (job.in_lane && job.is_protected) commitment.in_lane = job.shape.min_gpu_time();
  commitment.funded_gpus = job.shape.gpus();
  return commitment;
}

}  // namespace

std::optional<JobIndex> Cluster::find(JobId id) const {
  const auto found = jobs_by_id_.find(id);
  return found == jobs_by_id_.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Shape> Cluster::shape_of(const JobRequest& request) const {
  const std::optional<TypeIndex> type = nodes_.find_type(request.gpu_type);
  if (!type) return std::nullopt;
  return Shape{.each = request.each,
               .nodes = request.nodes,
               .gpu_type = *type,
               .allowed_nodes = request.allowed_nodes.get(),
               .min_runtime = has_share(request.budget) ? request.min_runtime : Duration::zero(),
               .grace = request.grace};
}

bool Cluster::qualifies_for_lane(const JobRequest& request, const Shape& shape) const {
  return request.past_runs == 0 && shape.min_runtime > Duration::zero() && !shape.exceeds_debug(settings_);
}

void Cluster::transition(JobIndex index, Phase next) {
  ++changes_;
  count_phase(index, -1);
  jobs_[index].phase = next;
  count_phase(index, 1);
  recommit(jobs_[index]);
}

void Cluster::count_phase(JobIndex index, int sign) {
  const LiveJob& job = jobs_[index];
  if (job.waits()) queued_gpus_ += sign * job.shape.gpus();
  if (job.runs()) (job.funded ? funded_gpus_ : free_gpus_) += sign * job.shape.gpus();
  if (job.phase == Phase::booked && sign > 0) booked_.push_back(index);
  if (job.phase == Phase::booked && sign < 0) std::erase(booked_, index);
  if (job.phase != Phase::waiting) return;
  const auto change = sign > 0 ? &Queue::add : &Queue::remove;
  std::invoke(change, queue_to_serve(job.funded ? QueueKind::funded : QueueKind::free), job, index);
  if (job.in_lane) std::invoke(change, queue_to_serve(QueueKind::debug), job, index);
  if (job.funded) backlogs_[job.spender].count(job, sign);
}

void Cluster::recommit(LiveJob& job) {
  const Commitment after = commitment_of(job);
  const Commitment before = std::exchange(job.commitment, after);
  ledger_.commit(job.spender, before, after);
  if (after.in_lane == before.in_lane) return;
  allowances_[job.person].promised += after.in_lane - before.in_lane;
  allowances_[job.person].gpus += after.in_lane > 0 ? job.shape.gpus() : -job.shape.gpus();
}

JobIndex Cluster::admit(JobRequest request) {
  auto index = static_cast<JobIndex>(jobs_.size());
  if (vacant_jobs_.empty()) {
    jobs_.emplace_back();
  } else {
    index = vacant_jobs_.back();
    vacant_jobs_.pop_back();
  }
  jobs_by_id_.emplace(request.id, index);
  nodes_.count_asked(nodes_.intern_type(request.gpu_type), request.gpus());
  if (NodeList& names = request.allowed_nodes) {
    std::erase_if(node_lists_, [](const NodeList& list) { return list.use_count() == 1; });
    const auto same = std::ranges::find_if(node_lists_, [&](const NodeList& list) { return *list == *names; });
    names = same != node_lists_.end() ? *same : node_lists_.emplace_back(names);
  }

  LiveJob& job = jobs_[index];
  job = {.spender = ledger_.open_spender(request.budget, request.person),
         .person = allowances_.open(request.person),
         .waiting_since = std::min(request.submitted, now_),
         .request = std::move(request)};
  if (const auto requeued = requeued_at_.extract(job.request.id)) job.waiting_since = requeued.mapped();
  job.account = ledger_.account_of_spender(job.spender);
  if (job.spender >= backlogs_.size()) backlogs_.resize(job.spender + 1);
  return index;
}

void Cluster::fit_to_cluster(LiveJob& job, bool promised, int nodes) {
  job.shape = shape_of(job.request).value_or(Shape{});
  job.shape.nodes = nodes;
  if (promised) job.shape.min_runtime = job.request.min_runtime;
  job.funded = job.shape.min_runtime > Duration::zero();
  job.exceeds_debug = job.shape.exceeds_debug(settings_);
  job.rate = job.funded ? nodes_.capability(job.shape).least_rate : 0;
}

void Cluster::enqueue(JobIndex index, bool promised) {
  LiveJob& job = jobs_[index];
  job.nodes.clear();
  fit_to_cluster(job, promised, job.request.nodes);
  job.in_lane = qualifies_for_lane(job.request, job.shape);
  transition(index, Phase::waiting);
}

void Cluster::dequeue(JobIndex index) {
  LiveJob& job = jobs_[index];
  if (!job.waits()) return;
  if (job.phase == Phase::booked) release_spans(index);
  if (job.phase == Phase::clearing) give_back_room(index);
  // It counted against its budget, whose next job may now be due a booking or fit under max_gpus.
  if (job.phase != Phase::waiting) {
    if (job.phase == Phase::booked) queue_to_serve(QueueKind::funded).wake(job.account);
    wake_after_release(job);
  }
  transition(index, Phase::gone);
  job.in_lane = job.is_protected = false;
}

void Cluster::resize(JobIndex index, int nodes) {
  dequeue(index);
  fit_to_cluster(jobs_[index], jobs_[index].funded, nodes);
  transition(index, Phase::waiting);
}

void Cluster::keep_funded(JobIndex index) {
  dequeue(index);
  enqueue(index, true);
}

void Cluster::set_booked_elsewhere(JobIndex index, std::optional<Time> start_by) {
  if (!std::exchange(jobs_[index].booked_elsewhere, start_by) || start_by) return;
  for (Queue& queue : queues_) queue.wake(jobs_[index].account);
}

void Cluster::discard(JobIndex index) {
  dequeue(index);
  LiveJob& job = jobs_[index];
  std::erase(broken_promises_, index);
  nodes_.count_asked(job.shape.gpu_type, -job.request.gpus());
  jobs_by_id_.erase(job.request.id);
  job.request.allowed_nodes.reset();
  vacant_jobs_.push_back(index);
}

void Cluster::book(JobIndex index, std::vector<NodeIndex> nodes, Time start_by, BookingCause cause) {
  restore_booking(index, std::move(nodes), start_by);
  plan_.bookings.push_back(booking_of(jobs_[index], cause));
}

void Cluster::restore_booking(JobIndex index, std::vector<NodeIndex> nodes, Time start_by) {
  LiveJob& job = jobs_[index];
  if (job.phase == Phase::booked) {
    release_spans(index);
  } else {
    dequeue(index);
    transition(index, Phase::booked);
    job.rejection = {};
  }
  job.nodes = std::move(nodes);
  job.booked_at = job.idling_counted_at = now_;
  job.booked_by = start_by;
  const Span span{.begin = start_by, .end = span_end(job.shape, start_by), .job = index, .amount = job.shape.each};
  for (const NodeIndex node : job.nodes) nodes_.change(node, [&](Node& booked) { booked.add(span); });
}

void Cluster::release_spans(JobIndex index) {
  count_idling(index);
  for (const NodeIndex node : jobs_[index].nodes) {
    nodes_.change(
        node, [&](Node& booked) { std::erase_if(booked.spans, [&](const Span& span) { return span.job == index; }); });
    nodes_.freshen(node);
  }
}

void Cluster::count_idling(JobIndex booked) {
  LiveJob& job = jobs_[booked];
  int idle = 0;
  for (const NodeIndex place : job.nodes) {
    const Node& node = nodes_[place];
    if (node.spans.front().job == booked) idle += std::clamp(node.idle.gpus, 0, job.shape.each.gpus);
  }
  const int wanted_by_others = queued_gpus_ - job.shape.gpus();
  const Duration elapsed = now_ - std::exchange(job.idling_counted_at, now_);
  add_harm(job.account, std::min(idle, wanted_by_others) * kOneGpu * elapsed.count());
}

void Cluster::add_harm(AccountIndex account, Charge amount) {
  if (amount == 0) return;
  ledger_.add_harm(account, now_, amount);
  plan_.harms.push_back({.time = now_, .cluster = name_, .budget = ledger_[account].budget, .amount = amount});
}

Booking Cluster::booking_of(const LiveJob& job, BookingCause cause) const {
  return {.job = job.request.id,
          .made = job.booked_at,
          .start_by = job.phase == Phase::clearing ? job.start : job.booked_by.value_or(kNever),
          .cluster = name_,
          .nodes = names_of(job.nodes),
          .cause = cause};
}

// A job runs as free while its budget has no share, so a change of shares moves some between the queues.
void Cluster::set_budgets(const BudgetTree& tree) {
  const std::vector<ShareStep> changed = ledger_.set_budgets(tree, name_);
  plan_.shares.insert(plan_.shares.end(), changed.begin(), changed.end());
  ++changes_;
  unprotected_.resize(ledger_.size());
  for (JobIndex index = 0; index < jobs_.size(); ++index) {
    const LiveJob& job = jobs_[index];
    if (job.phase != Phase::waiting || job.request.min_runtime == Duration::zero()) continue;
    if (job.funded == has_share(job.request.budget)) continue;
    dequeue(index);
    enqueue(index);
  }
  for (Queue& queue : queues_) queue.wake_all();
}

Plan Cluster::take_plan() {
  recount_capacity();
  return std::exchange(plan_, {});
}

}  // namespace bursar::core
