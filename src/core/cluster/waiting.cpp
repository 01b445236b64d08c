#include <algorithm>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

Commitment commitment_of(const LiveJob& job) {
  Commitment commitment;
  if (job.phase <= Phase::waiting) return commitment;
  if (!job.funded) return {.free_size = job.size};

  if (job.phase == Phase::booked) {
    commitment.booked = job.min_charge();
  } else if (job.phase < Phase::running) {
    commitment.reserved = job.min_charge();
  } else if (job.is_protected) {
    commitment = Commitment::protection(job.rate, job.protected_until());
  }
  if (job.phase != Phase::booked && job.phase != Phase::stopping) commitment.holding = job.rate;
  if (job.in_lane && job.is_protected) commitment.in_lane = job.shape.min_gpu_time();
  commitment.funded_size = job.size;
  return commitment;
}

// The one copy of a list that all jobs share, so that shapes compare by address.
template <typename List>
std::shared_ptr<const List> intern(std::vector<std::shared_ptr<const List>>& known, std::shared_ptr<const List> list) {
  std::erase_if(known, [](const auto& each) { return each.use_count() == 1; });
  const auto same = std::ranges::find_if(known, [&](const auto& each) { return *each == *list; });
  return same != known.end() ? *same : known.emplace_back(std::move(list));
}

}  // namespace

std::optional<JobIndex> Cluster::find(JobId id) const {
  const auto found = jobs_by_id_.find(id);
  if (found == jobs_by_id_.end()) return std::nullopt;
  prefetch(jobs_[found->second]);
  return found->second;
}

std::optional<Shape> Cluster::shape_of(const JobRequest& request) const {
  const std::optional<TypeIndex> type = nodes_.find_type(request.gpu_type);
  if (!type) return std::nullopt;
  Shape shape{.each = request.each,
              .nodes = request.nodes,
              .min_runtime = has_share(request.budget) ? request.min_runtime : Duration::zero(),
              .grace = request.grace,
              .gpu_type = *type,
              .allowed_nodes = request.allowed_nodes.get(),
              .gpu_memory_mib = request.gpu_memory_mib,
              .role_gpus = request.gpus() - (request.nodes * request.each.gpus),
              .roles = request.roles.empty() ? nullptr : &request.roles,
              .idle_only = request.idle_only};
  if (const auto tie = suspended_.find(request.id); tie != suspended_.end()) {
    shape.tie = tie->second;
    shape.tie.memory_mib =
        std::min(shape.tie.memory_mib, request.each.memory_mib);  // The rest is free only once it runs.
  }
  // A reservation is paid for, so its jobs are funded whatever they or their budget's share say.
  if (const LiveReservation* reservation = find_reservation(request.reservation)) {
    shape.reservation = request.reservation;
    shape.min_runtime = std::max(request.min_runtime, Duration{1});
    if (shape.gpu_type <= kMixedTypes) shape.gpu_type = reservation->gpu_type;
  }
  return shape;
}

Commitment Cluster::held_by(PersonIndex person, AccountIndex under) const {
  Commitment held;
  for (const SpenderIndex spender : spenders_[person]) {
    if (ledger_.is_under(ledger_.account_of_spender(spender), under)) held.add(ledger_.held_by(spender), 1);
  }
  return held;
}

void Cluster::recount_least(Line& line) const {
  line.least = jobs_[line.head()].shape.each;
  for (const Ticket& ticket : line.tickets) line.least = line.least.toward(jobs_[ticket.job].shape.each);
}

bool Cluster::qualifies_for_lane(const JobRequest& request, const Shape& shape) const {
  // The lane's allowances are in GPUs, so they would not bound a job that has none.
  return !is_baseline() && request.past_runs == 0 && !shape.reservation && shape.gpus() > 0 &&
         shape.min_runtime > Duration::zero() && !shape.exceeds_debug(settings_);
}

void Cluster::transition(JobIndex index, Phase next) {
  ++changes_;
  count_phase(index, -1);
  const bool had_room = std::exchange(jobs_[index].phase, next) >= Phase::clearing;
  if (!had_room && next >= Phase::clearing) holders_[jobs_[index].account].push_back(index);
  if (had_room && next < Phase::clearing) std::erase(holders_[jobs_[index].account], index);
  count_phase(index, 1);
  recommit(jobs_[index]);
}

void Cluster::count_phase(JobIndex index, int sign) {
  const LiveJob& job = jobs_[index];
  if (job.waits()) queued_gpus_ += sign * job.shape.gpus();
  if (job.runs()) count_running(job, sign);
  if (job.phase == Phase::booked && sign > 0) {
    booked_.push_back(index);
    booked_sizes_.emplace(job.account, job.shape.gpus());
  } else if (job.phase == Phase::booked) {
    std::erase(booked_, index);
    booked_sizes_.erase(booked_sizes_.find({job.account, job.shape.gpus()}));
  }
  if (job.phase != Phase::waiting) return;
  if (job.shape.idle_only) idle_only_jobs_ += sign;
  const auto change = [&](QueueKind kind) {
    sign > 0 ? queue_to_serve(kind).add(ledger_, job) : queue_to_serve(kind).remove(job);
  };
  change(job.funded ? QueueKind::funded : QueueKind::free);
  if (job.in_lane) change(QueueKind::debug);
  if (job.funded) backlogs_[job.spender].count(job, sign);
}

// A shared GPU counts once, and as funded if any of its parts is.
void Cluster::count_running(const LiveJob& job, int sign) {
  if (job.gpu_part == kOneGpu) {
    (job.funded ? funded_gpus_ : free_gpus_) += sign * job.shape.gpus();
    return;
  }
  auto& [free, funded] = shared_gpus_[{job.nodes.front(), job.tenure->slots.front()}];
  for (const int change : {-1, 1}) {
    if (free + funded > 0) (funded > 0 ? funded_gpus_ : free_gpus_) += change;
    if (change < 0) (job.funded ? funded : free) += sign;
  }
  if (free + funded == 0) shared_gpus_.erase({job.nodes.front(), job.tenure->slots.front()});
}

void Cluster::recommit(LiveJob& job) {
  const Commitment after = commitment_of(job);
  const Commitment before = job.tenure->commitment;
  if (job.phase > Phase::waiting || job.tenure.is_edited()) job.tenure.edit().commitment = after;
  ledger_.commit(job.spender, before, after);
  if (after.in_lane == before.in_lane) return;
  allowances_[job.person].promised += after.in_lane - before.in_lane;
  allowances_[job.person].gpus += after.in_lane > 0 ? job.shape.gpus() : -job.shape.gpus();
}

PersonIndex Cluster::person_of(SpenderIndex spender, std::string_view name) {
  if (spender >= people_.size()) people_.resize(spender + 1);
  if (people_[spender]) return *people_[spender];
  const PersonIndex person = people_[spender].emplace(allowances_.open(name));
  if (person >= spenders_.size()) spenders_.resize(person + 1);
  spenders_[person].push_back(spender);
  return person;
}

JobIndex Cluster::admit(JobRequest request) {
  auto index = static_cast<JobIndex>(jobs_.size());
  if (vacant_jobs_.empty()) {
    jobs_.emplace_back();
  } else {
    index = vacant_jobs_.back();
    vacant_jobs_.pop_back();
    prefetch(jobs_[index]);
  }
  jobs_by_id_.emplace(request.id, index);
  nodes_.count_asked(nodes_.intern_type(request.gpu_type), request.gpus());
  if (request.allowed_nodes) request.allowed_nodes = intern(node_lists_, std::move(request.allowed_nodes));

  LiveJob& job = jobs_[index];
  const SpenderIndex spender = ledger_.open_spender(request.budget, request.person);
  job = {.index = index,
         .spender = spender,
         .person = person_of(spender, request.person),
         .waiting_since = std::min(request.submitted, now_),
         .request = std::move(request)};
  if (const auto requeued = requeued_at_.extract(job.request.id)) job.waiting_since = requeued.mapped();
  job.account = ledger_.account_of_spender(job.spender);
  if (job.account >= holders_.size()) holders_.resize(job.account + 1);
  if (job.spender >= backlogs_.size()) backlogs_.resize(job.spender + 1);
  if (!job.request.roles.empty())
    job.roles = intern(role_lists_, std::make_shared<const std::vector<JobRole>>(job.request.roles));
  return index;
}

void Cluster::fit_to_cluster(LiveJob& job, bool promised, int nodes) {
  job.shape = shape_of(job.request).value_or(Shape{});
  job.shape.nodes = nodes;
  job.shape.roles = job.roles.get();
  job.reserved_until.reset();
  if (promised) job.shape.min_runtime = std::max(job.request.min_runtime, Duration{1});
  job.funded = job.shape.min_runtime > Duration::zero();
  job.exceeds_debug = job.shape.exceeds_debug(settings_);
  const bool is_part = job.shape.gpu_memory_mib > 0;
  const Capability capability = job.funded || is_part ? nodes_.capability(job.shape) : Capability{};
  job.rate = job.funded ? capability.least_rate : 0;
  job.size = is_part ? capability.largest_part : job.shape.gpus() * kOneGpu;
}

void Cluster::enqueue(JobIndex index) {
  LiveJob& job = jobs_[index];
  job.nodes.clear();
  job.role_nodes.clear();
  job.main_nodes = 0;
  fit_to_cluster(job, false, job.request.nodes);
  job.in_lane = qualifies_for_lane(job.request, job.shape);
  transition(index, Phase::waiting);
}

void Cluster::dequeue(JobIndex index) {
  LiveJob& job = jobs_[index];
  if (!job.waits()) return;
  if (job.phase == Phase::booked) release_spans(index);
  if (job.phase == Phase::clearing) give_back_room(index);
  const Phase was = job.phase;
  transition(index, Phase::gone);
  // It counted against its budget, whose next job may now be due a booking or fit under max_gpus.
  if (was == Phase::booked) queue_to_serve(QueueKind::funded).wake(job.account);
  if (was != Phase::waiting) wake_after_release(job);
  job.in_lane = job.is_protected = false;
}

void Cluster::resize(JobIndex index, int nodes) {
  dequeue(index);
  fit_to_cluster(jobs_[index], jobs_[index].funded, nodes);
  transition(index, Phase::waiting);
}

void Cluster::requeue(JobIndex index) {
  if (jobs_[index].phase != Phase::waiting) break_promise(index);
  dequeue(index);
  enqueue(index);
}

void Cluster::set_booked_elsewhere(JobIndex index, std::optional<Time> start_by) {
  if (!std::exchange(jobs_[index].booked_elsewhere, start_by) || start_by) return;
  for (Queue& queue : queues_) queue.wake(jobs_[index].account);
}

void Cluster::discard(JobIndex index) {
  dequeue(index);
  LiveJob& job = jobs_[index];
  std::erase(broken_promises_, index);
  nodes_.count_asked(nodes_.intern_type(job.request.gpu_type), -job.request.gpus());
  jobs_by_id_.erase(job.request.id);
  job.request.allowed_nodes.reset();
  job.roles.reset();
  vacant_jobs_.push_back(index);
}

void Cluster::book(JobIndex index, Placement room, Time start_by, BookingCause cause) {
  hold_spans(index, std::move(room), start_by);
  plan_.bookings.push_back(booking_of(jobs_[index], cause));
}

void Cluster::restore_booking(JobIndex index, const Booking& booking) {
  const LiveJob& job = jobs_[index];
  if (job.phase != Phase::waiting) return;
  std::vector<NodeIndex> nodes = nodes_.find_all(booking.nodes);
  std::erase_if(nodes, [&](NodeIndex node) { return !is_dependable(nodes_[node]); });
  auto size = static_cast<int>(booking.nodes.size());
  for (const JobRole& role : job.request.roles) size -= role.count;
  const bool is_clearing = booking.cause == BookingCause::clearing;
  if (nodes.size() != booking.nodes.size() || size < job.request.nodes || size > job.request.most_nodes()) {
    if (job.funded && !is_clearing) broken_promises_.push_back(index);
    return;
  }
  dequeue(index);
  fit_to_cluster(jobs_[index], true, size);  // A promise outlives its budget's share.
  Placement room{.nodes = {nodes.begin(), nodes.begin() + size}, .role_nodes = {nodes.begin() + size, nodes.end()}};
  hold_spans(index, std::move(room), is_clearing ? std::max(booking.start_by, now_) : booking.start_by);
  if (!booking.slots.empty()) restore_slots(jobs_[index], booking.slots);
}

void Cluster::hold_spans(JobIndex index, Placement room, Time start_by) {
  LiveJob& job = jobs_[index];
  if (job.phase == Phase::booked) {
    release_spans(index);
  } else {
    dequeue(index);
    transition(index, Phase::booked);
    job.rejection = {};
  }
  assign_nodes(job, room);
  job.booked_at = job.idling_counted_at = now_;
  job.booked_by = start_by;
  // Spans count GPUs without naming them, so one for particular GPUs can share the node with no other.
  Span span{
      .begin = start_by, .end = span_end(job.shape, start_by), .job = index, .exclusive = job.shape.tie.slots != 0};
  for (const NodeIndex node : job.nodes) {
    span.amount = job.asks_of(node) - Resources{.memory_mib = job.shape.tie.memory_mib};
    nodes_.change(node, [&](Node& booked) { booked.add(span); });
  }
  job.idle_when_counted = idle_for(index);
}

// A job that starts late ends late, and so will those that are booked behind it. Their promises stand, but their spans
// end later, so that the next booking is not made for a time that can no longer be kept.
void Cluster::pass_on_delay(const LiveJob& job, Time planned, Time start) {
  if (start <= planned) return;
  const Time end = span_end(job.shape, start);
  for (const NodeIndex place : job.nodes) {
    for (const Span& span : nodes_[place].spans) {
      if (!span.job || (job.phase == Phase::booked && span.begin <= *job.booked_by)) continue;
      const LiveJob& next = jobs_[*span.job];
      const Time expected = span.end - (span_end(next.shape, start) - start);
      if (expected < span_end(job.shape, planned) || expected >= end) continue;
      for (const NodeIndex node : next.nodes) {
        nodes_.change(node, [&](Node& booked) {
          std::ranges::find(booked.spans, next.index, &Span::job)->end = span_end(next.shape, end);
        });
      }
      pass_on_delay(next, expected, end);
    }
  }
}

void Cluster::release_spans(JobIndex index) {
  count_idling(index);
  for (const NodeIndex node : jobs_[index].nodes) {
    nodes_.change(
        node, [&](Node& booked) { std::erase_if(booked.spans, [&](const Span& span) { return span.job == index; }); });
    nodes_.freshen(node);
  }
}

int Cluster::idle_for(JobIndex booked) const {
  int idle = 0;
  for (const NodeIndex place : jobs_[booked].nodes) {
    const Node& node = nodes_[place];
    if (node.spans.front().job == booked) idle += std::clamp(node.idle.gpus(), 0, node.spans.front().amount.gpus);
  }
  return idle;
}

// GPUs that have come free since the last count may have done so only just now.
void Cluster::count_idling(JobIndex booked) {
  LiveJob& job = jobs_[booked];
  const int idle = idle_for(booked);
  const int throughout = std::min(idle, std::exchange(job.idle_when_counted, idle));
  const Duration elapsed = now_ - std::exchange(job.idling_counted_at, now_);
  add_harm(job.account, wanted_by_others(job.account, throughout) * kOneGpu * elapsed.count());
}

int Cluster::wanted_by_others(AccountIndex account, int gpus) const {
  std::int64_t wanted = 0;
  for (const JobIndex booked : booked_) wanted += jobs_[booked].account == account ? 0 : jobs_[booked].shape.gpus();
  for (const QueueKind kind : {QueueKind::funded, QueueKind::free}) {
    for (const AccountIndex other : queue(kind).accounts()) {
      if (wanted >= gpus) return gpus;
      if (other != account) wanted += queue(kind).gpus_wanted_by(other);
    }
  }
  return static_cast<int>(std::min<std::int64_t>(wanted, gpus));
}

void Cluster::add_harm(AccountIndex account, Charge amount) {
  if (amount == 0) return;
  ledger_.add_harm(account, now_, amount);
  plan_.harms.push_back({.time = now_, .cluster = name_, .budget = ledger_[account].budget, .amount = amount});
}

Booking Cluster::booking_of(const LiveJob& job, BookingCause cause) const {
  std::vector<NodeIndex> pods{job.main().begin(), job.main().end()};
  pods.insert(pods.end(), job.role_nodes.begin(), job.role_nodes.end());
  Booking booking{.job = job.request.id,
                  .made = job.booked_at,
                  .start_by = job.phase == Phase::clearing ? job.start : job.booked_by.value_or(kNever),
                  .cluster = name_,
                  .nodes = names_of(pods),
                  .cause = cause};
  if (!pods.empty()) std::ranges::transform(job.tenure->slots, std::back_inserter(booking.slots), slot_list);
  return booking;
}

void Cluster::set_budgets(const BudgetTree& tree, std::optional<BudgetId> added) {
  Ledger::Revision revision = added ? ledger_.add_budget(tree, *added, name_) : ledger_.set_budgets(tree, name_);
  std::ranges::move(revision.shares, std::back_inserter(plan_.shares));
  ++changes_;
  if (revision.is_slight) return;  // Like any drift of standings, it is left to the next review.
  for (Queue& queue : queues_) queue.follow_tree(ledger_);
  unprotected_.follow(ledger_);
  next_to_refit_ = 0;
  refit_some();
}

// A job runs as free while its budget has no share, so a change of shares moves some between the queues.
void Cluster::refit_some() {
  constexpr int kMostMoved = 2000;
  if (!next_to_refit_) return;
  JobIndex index = *next_to_refit_;
  for (int moved = 0; index < jobs_.size() && moved < kMostMoved; ++index) {
    const LiveJob& job = jobs_[index];
    if (job.phase != Phase::waiting || job.request.min_runtime == Duration::zero()) continue;
    if (job.shape.reservation || job.funded == has_share(job.request.budget)) continue;
    dequeue(index);
    enqueue(index);
    ++moved;
  }
  next_to_refit_ = index < jobs_.size() ? std::optional{index} : std::nullopt;
  for (Queue& queue : queues_) queue.wake_all();
}

Plan Cluster::take_plan() {
  recount_capacity();
  follow_calendar();
  return std::exchange(plan_, {});
}

}  // namespace bursar::core
