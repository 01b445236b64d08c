#include "core/policy/pass.hpp"

#include "core/policy/bookings.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/reservations.hpp"
#include "core/policy/spans.hpp"
#include "core/policy/start.hpp"

namespace bursar::core {
namespace {

// One queue, served once in its order. It goes down the tree, the best claim first, and enters a subtree or tries a
// line only if nodes that it could use have gained room, or its time to be tried again has come.
class Round {
 public:
  Round(Cluster& cluster, QueueKind kind, Effort& effort) : cluster_(cluster), kind_(kind), effort_(effort) {}

  void serve(std::span<const NodeIndex> fresh) {
    filter_.fresh.assign(fresh.begin(), fresh.end());
    bool has_started = false;
    // A start changes standings and takes room, so all that was worked out before it is void.
    for (; serve_until_a_start(); has_started = true) keep_nodes_for_debug(cluster_);
    // What is due stays due. The fresh nodes are offered again, unless that might repeat a round that started nothing.
    if (has_started && !turns_.empty()) {
      for (const NodeIndex node : filter_.fresh) cluster_.offer_again(kind_ != QueueKind::free, node);
    } else if (!filter_.fresh.empty()) {
      for (const AccountIndex account : turns_) queue_.wake(account);
    }
    queue_.close_round();
  }

 private:
  // The first job of a line, or one behind it that asks for less CPU or memory than those before.
  struct Candidate {
    Rank rank;
    Line* line = nullptr;
    std::optional<Rejection> before;  // Of those.

    bool operator>(const Candidate& other) const { return rank > other.rank; }
  };
  using Candidates = std::priority_queue<Candidate, boost::container::small_vector<Candidate, 16>, std::greater<>>;

  auto later() const {
    return [this](AccountIndex left, AccountIndex right) { return compare_budgets(cluster_, kind_, left, right) > 0; };
  }

  // A subtree's tier says little of its budgets', so only among free jobs does it wait for a turn of its own.
  void list_turns(AccountIndex parent) {
    for (const AccountIndex account : queue_.children(parent)) {
      effort_.steps += Effort::kLook;
      if (queue_.has_had_turn(account) || !is_worth_a_turn(account)) continue;
      if (kind_ != QueueKind::free && Ledger::is_subtree(account)) {
        list_turns(account);
      } else {
        turns_.push_back(account);
        std::ranges::push_heap(turns_, later());
      }
    }
  }

  bool is_worth_a_turn(AccountIndex account) const {
    return queue_.summary(account).retry_at <= cluster_.now() ||
           std::ranges::any_of(filter_.fresh, [&](NodeIndex node) { return filter_.gpus_for(account, node) >= 0; });
  }

  bool serve_until_a_start() {
    const auto is_useless = [&](NodeIndex node) { return filter_.gpus_for(Queue::kRoot, node) < 0; };
    filter_.fresh.erase(std::ranges::remove_if(filter_.fresh, is_useless).begin(), filter_.fresh.end());
    turns_.clear();
    if (is_worth_a_turn(Queue::kRoot)) list_turns(Queue::kRoot);
    while (!turns_.empty() && !effort_.is_spent()) {
      boost::container::small_vector<AccountIndex, 4> opened;  // The first budget, and any that are its equals.
      Candidates candidates;
      while (!turns_.empty() && (opened.empty() || !later()(turns_.front(), opened.front()))) {
        std::ranges::pop_heap(turns_, later());
        const AccountIndex account = turns_.back();
        turns_.pop_back();
        Ledger::is_subtree(account) ? list_turns(account) : list_heads(opened.emplace_back(account), candidates);
      }
      while (!candidates.empty()) {
        if (serve_first(candidates)) return true;
      }
      for (const AccountIndex account : opened) queue_.close_turn(account);
    }
    return false;
  }

  void list_heads(AccountIndex account, Candidates& candidates) {
    boost::container::small_vector<std::pair<int, NodeIndex>, 8> openings;  // The largest first.
    for (const NodeIndex node : filter_.fresh) openings.emplace_back(filter_.gpus_for(account, node), node);
    std::ranges::sort(openings, std::greater{});
    effort_.steps += openings.size() / Effort::kLook;
    const bool any_due = queue_.summary(account).retry_at <= cluster_.now();
    for (auto& [key, line] : queue_.open_turn(account)) {
      if (!any_due && key.shape.each.gpus > openings.front().first) break;
      effort_.steps += Effort::kLook;
      // Each fresh node counts once against those that the line lacks.
      int missing = line.rejection.retry_at <= cluster_.now() ? 0 : line.rejection.missing;
      for (const auto& [gpus, node] : openings) {
        if (missing == 0 || gpus < key.shape.each.gpus || line.counted_in == queue_.round()) break;
        if (filter_.might_help(key.shape, line, node)) --missing;
      }
      if (missing == 0) candidates.push({rank_of(cluster_, kind_, *line.tickets.begin()), &line});
      if (missing > 0) std::tie(line.rejection.missing, line.counted_in) = std::pair{missing, queue_.round()};
    }
  }

  std::expected<Placement, Rejection> attempt(const LiveJob& job, Resources each) {
    effort_.steps += Effort::kSearch;
    return try_job(cluster_, kind_, job, each, &filter_);
  }

  // Starts or books the job, or else notes on its line why not and when to try again.
  bool serve_first(Candidates& candidates) {
    const auto [rank, line, before] = candidates.top();
    candidates.pop();
    const LiveJob& job = cluster_.job(rank.ticket.job);
    auto room = attempt(job, job.shape.each);
    if (room) {
      start(cluster_, job, std::move(*room));
      return true;
    }
    Rejection rejection = room.error();
    const bool lacks_room = rejection.cause < WaitCause::max_gpus || rejection.cause > WaitCause::reservation;
    if (kind_ == QueueKind::funded && book(job, lacks_room, rejection)) return true;
    // Only room can help a free job, but where roles go may also change with what others take.
    if (kind_ != QueueKind::free || job.shape.roles != nullptr)
      rejection.retry_at = std::min(rejection.retry_at, next_review(cluster_, job));
    if (before) rejection = Rejection{*before}.include(rejection);
    if (lacks_room && !line->is_uniform && look_behind(rank.ticket, *line, rejection, candidates)) return false;
    line->rejection = rejection;
    line->counted_in = queue_.round();
    return false;
  }

  bool book(const LiveJob& job, bool lacks_room, Rejection& rejection) {
    if (rejection.cause == WaitCause::outranked && !cluster_.is_baseline()) note_claim(cluster_, job, rejection);
    if (const Time bookable = bookable_from(cluster_, job); bookable > cluster_.now()) {
      rejection.retry_at = std::min(rejection.retry_at, bookable);
    } else if (is_next_to_book(cluster_, job) && (lacks_room || under_caps_by(cluster_, job) < kNever)) {
      effort_.spend_on_plan(cluster_);
      if (try_booking(cluster_, job)) return true;
      if (lacks_room) rejection.cause = WaitCause::no_nodes;
    }
    return false;
  }

  // It is worth it if the least that any of the line asks would fit, or if no node in service could hold this job.
  bool look_behind(const Ticket& ticket, Line& line, Rejection& rejection, Candidates& candidates) {
    const LiveJob& job = cluster_.job(ticket.job);
    const auto least = attempt(job, line.least);
    if (!least) rejection.include(least.error());
    if (!least && (rejection.cause != WaitCause::no_nodes || cluster_.nodes().has_in_service(job.shape))) return false;
    const auto asks_less = [&](const Ticket& other) {
      return !cluster_.job(other.job).shape.each.covers(job.shape.each);
    };
    const auto next = std::find_if(line.tickets.upper_bound(ticket), line.tickets.end(), asks_less);
    if (next != line.tickets.end()) candidates.push({rank_of(cluster_, kind_, *next), &line, rejection});
    if (next == line.tickets.end()) cluster_.recount_least(line);
    return next != line.tickets.end();
  }

  Cluster& cluster_;
  QueueKind kind_;
  Effort& effort_;
  Queue& queue_ = cluster_.queue_to_serve(kind_);
  FeasibilityFilter filter_{cluster_, kind_, effort_};
  boost::container::small_vector<AccountIndex, 32> turns_;  // A heap, with the first on top.
};

}  // namespace

std::expected<Placement, Rejection> try_job(const Cluster& cluster, QueueKind queue, const LiveJob& job, Resources each,
                                            FeasibilityFilter* filter) {
  const auto rejected = [](WaitCause cause, Time retry_at = kNever) {
    return std::unexpected(Rejection{cause, 1, retry_at});
  };
  const LiveReservation* reservation = cluster.find_reservation(job.shape.reservation);
  if (reservation != nullptr && reservation->terms.begin > cluster.after_grace())
    return rejected(WaitCause::reservation);
  if (const auto cap = cap_in_the_way(cluster, job)) return rejected(*cap);
  if (queue == QueueKind::debug && !may_use_lane(cluster, job)) return rejected(WaitCause::not_covered);
  Ask ask{.cluster = cluster, .job = job, .kind = ClaimKind::debug, .each = each};
  if (queue != QueueKind::debug) {
    const bool has_claim = job.funded && reservation == nullptr && !has_unpaid_harm(cluster, job.account);
    ask.kind = has_claim ? ClaimKind::budget : ClaimKind::none;
  }
  auto room = find_room(ask, filter);
  if (room && !is_in_time(cluster, job, *room)) room = rejected(WaitCause::outranked);
  if (!room && reservation != nullptr) room.error().cause = WaitCause::reservation_full;
  if (!room && job.shape.idle_only) room.error().cause = WaitCause::idle_only;
  const bool must_leave = room && queue == QueueKind::funded && must_leave_room(cluster, job);
  return must_leave ? rejected(WaitCause::overdrawn, cluster.now() + kRetryUnprompted) : std::move(room);
}

void run_pass(Cluster& cluster) {
  cluster.carry_out_due();
  cluster.recount_capacity();
  Effort effort;
  // Stopping a large run for a small job leaves room over, as does a suspended job that goes on, and a booking that
  // ends lets its budget have another.
  const auto has_more = [&] {
    return cluster.nodes().any_fresh(true) || cluster.queue(QueueKind::funded).summary().retry_at <= cluster.now();
  };
  for (bool again = true; again; again = has_more() && !effort.is_spent()) {
    serve_reservations(cluster);
    keep_nodes_for_debug(cluster);
    const std::vector<NodeIndex> fresh = cluster.take_fresh_nodes(true);
    serve_bookings(cluster, fresh, effort);
    keep_nodes_for_debug(cluster);
    if (!cluster.is_baseline()) Round{cluster, QueueKind::debug, effort}.serve(fresh);
    Round{cluster, QueueKind::funded, effort}.serve(fresh);
    if (!has_more() && !effort.is_spent())
      Round{cluster, QueueKind::free, effort}.serve(cluster.take_fresh_nodes(false));
  }
}

Time next_pass(const Cluster& cluster) {
  constexpr Duration kBetweenPasses = std::chrono::milliseconds{100};  // For what is due and was left undone.
  const auto retry_at = [&](QueueKind queue) { return cluster.queue(queue).summary().retry_at; };
  Time next = std::min(
      {next_booking_event(cluster), cluster.next_deadline(), retry_at(QueueKind::funded), retry_at(QueueKind::free)});
  for (const auto& [id, reservation] : cluster.reservations()) next = std::min(next, reservation.review_at);
  if (!cluster.is_baseline()) next = std::min(next, retry_at(QueueKind::debug));
  if (cluster.keeps_nodes()) next = std::min(next, lane_in_use_until(cluster));
  const bool is_due = next <= cluster.now() || cluster.nodes().any_fresh(true) || cluster.nodes().any_fresh(false);
  return is_due ? cluster.now() + kBetweenPasses : next;
}

}  // namespace bursar::core
