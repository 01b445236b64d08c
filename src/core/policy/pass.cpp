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
  Round(Cluster& cluster, QueueKind kind, Effort& effort, Effort& planning)
      : cluster_(cluster), kind_(kind), effort_(effort), planning_(planning) {}

  void serve(std::span<const NodeIndex> fresh) {
    filter_.fresh.assign(fresh.begin(), fresh.end());
    bool has_started = false;
    // A start changes standings and takes room, so all that was worked out before it is void.
    for (; serve_until_a_start(); has_started = true) keep_nodes_for_debug(cluster_);
    // What is due stays due. The fresh nodes are offered again, unless that might repeat a round that started nothing.
    if (has_started && !left_over_.empty()) {
      for (const NodeIndex node : filter_.fresh) cluster_.offer_again(kind_ != QueueKind::free, node);
    } else if (!filter_.fresh.empty()) {
      for (const AccountIndex account : left_over_) queue_.wake(account);
    }
    queue_.close_round();
  }

 private:
  // The first job of a line, or one behind it that asks for less CPU or memory than those before.
  struct Candidate {
    Rank rank;
    Line* line = nullptr;
    std::vector<Resources> too_much;  // What those asked for,
    Rejection rejection;              // and why they failed.
  };
  using Candidates = boost::container::small_vector<Candidate, 16>;  // A heap, while they are served.

  using Turns = boost::container::small_vector<AccountIndex, 16>;
  using TurnsByTier = std::array<Turns, kTiers.size()>;

  bool serve_until_a_start() {
    filter_.drop_useless();
    if (filter_.fresh.empty() && queue_.summary().retry_at > cluster_.now()) return false;
    opened_.clear();
    left_over_.clear();
    TurnsByTier later;
    Candidates candidates;
    later.front() = list_turns(kRoot, Tier::owed, later);
    for (const Tier tier : kTiers) {
      if (serve_turns(later[std::to_underlying(tier)], tier, later, candidates)) return true;
    }
    return serve_open_budgets(candidates);
  }

  // However many budgets there are to list, one is served. A single queue's order needs them all.
  bool has_time() const { return !effort_.is_spent() || !has_served_ || rules_of(cluster_).is_one_queue(); }

  // Those of its children that have a turn in this tier. The ones whose turn is in a worse tier are put off until then.
  Turns list_turns(AccountIndex parent, Tier tier, TurnsByTier& later) {
    Turns turns;
    for (const AccountIndex account : queue_.children(parent)) {
      ++effort_.steps;
      const auto own = queue_.has_had_turn(account) ? std::nullopt : filter_.tier_of_turn(account, tier);
      if (own) (own == tier ? turns : later[std::to_underlying(*own)]).push_back(account);
    }
    return turns;
  }

  // Within a tier, all of a subtree goes before the next. Mostly the first has the room, so the rest are sorted late.
  bool serve_turns(Turns& turns, Tier tier, TurnsByTier& later, Candidates& candidates) {
    const auto is_later = [&](auto left, auto right) { return goes_before_in_tier(cluster_, kind_, right, left); };
    for (int served = 0; !turns.empty() && has_time(); ++served, turns.pop_back()) {
      if (served == 1) std::ranges::make_heap(turns, is_later);
      if (served == 0)
        std::swap(*std::ranges::max_element(turns, is_later), turns.back());
      else
        std::ranges::pop_heap(turns, is_later);
      if (Ledger::is_subtree(turns.back())) {
        Turns inside = list_turns(turns.back(), tier, later);
        if (serve_turns(inside, tier, later, candidates)) return true;
      } else {
        has_served_ = true;
        list_heads({opened_.emplace_back(turns.back()), tier}, candidates);
        if ((kind_ == QueueKind::free || !rules_of(cluster_).is_one_queue()) && serve_open_budgets(candidates))
          return true;
      }
    }
    left_over_.insert(left_over_.end(), turns.begin(), turns.end());
    return false;
  }

  bool serve_open_budgets(Candidates& candidates) {
    if (candidates.size() > 1) {  // A lone one needs only its ticket, and a rank reads much from memory.
      for (Candidate& each : candidates) each.rank = rank_of(cluster_, kind_, each.rank.ticket);
    }
    for (std::ranges::make_heap(candidates, std::greater{}, &Candidate::rank); !candidates.empty();) {
      if (serve_first(candidates)) return true;
    }
    for (const AccountIndex account : opened_) queue_.close_turn(account);
    opened_.clear();
    return false;
  }

  void list_heads(const Claim& budget, Candidates& candidates) {
    boost::container::small_vector<std::pair<int, NodeIndex>, 8> openings;  // The largest first.
    for (const NodeIndex node : filter_.fresh) openings.emplace_back(filter_.gpus_for(budget, node), node);
    std::ranges::sort(openings, std::greater{});
    effort_.steps += openings.size() / Effort::kLook;
    for (Line& line : queue_.open_turn(budget.account)) {
      effort_.steps += Effort::kLook;
      // Each fresh node counts once against those that the line lacks, until a search would be quicker.
      int missing = line.rejection.retry_at <= cluster_.now() ? 0 : line.rejection.missing;
      for (std::size_t in_vain = 0; const auto& [gpus, node] : openings) {
        if (missing == 0 || gpus < line.key.shape.each.gpus || line.counted_in == queue_.round()) break;
        if (filter_.might_help(line, node))
          --missing;
        else if (++in_vain > Effort::kSearch)
          missing = 0;
      }
      if (missing == 0) {
        prefetch(cluster_.job(line.head()), LiveJob::kOftenRead);
        candidates.push_back({{.ticket = line.first}, &line});
      } else {
        std::tie(line.rejection.missing, line.counted_in) = std::pair{missing, queue_.round()};
      }
    }
  }

  // Starts or books the job, or else notes on its line why not and when to try again.
  bool serve_first(Candidates& candidates) {
    std::ranges::pop_heap(candidates, std::greater{}, &Candidate::rank);
    Candidate& first = candidates.back();
    const LiveJob& job = cluster_.job(first.rank.ticket.job);
    auto room = try_job(cluster_, kind_, job, job.shape.each, &filter_);
    if (room) start(cluster_, job, std::move(*room));
    if (room || (kind_ == QueueKind::funded && book(job, room.error(), first.too_much.empty()))) return true;
    Rejection& rejection = room.error();
    // Only room can help a free job, but where roles go may also change with what others take.
    if (kind_ != QueueKind::free || job.shape.roles != nullptr)
      rejection.retry_at = std::min(rejection.retry_at, next_review(cluster_));
    first.rejection = first.too_much.empty() ? rejection : first.rejection.include(rejection);
    if (rejection.is_for_room() && !first.line->is_uniform && look_behind(job, first)) {
      std::ranges::push_heap(candidates, std::greater{}, &Candidate::rank);
    } else {
      std::tie(first.line->rejection, first.line->counted_in) = std::pair{first.rejection, queue_.round()};
      candidates.pop_back();
    }
    return false;
  }

  // Plans for which this pass has no time get one later pass each. A line that has begun is finished.
  bool book(const LiveJob& job, Rejection& rejection, bool is_head) {
    if (const Time bookable = bookable_from(cluster_, job); bookable > cluster_.now()) {
      rejection.retry_at = std::min(rejection.retry_at, bookable);
      return false;
    }
    if (!is_next_to_book(cluster_, job)) return false;
    if (is_head && planning_.is_spent()) {
      rejection.retry_at = std::min(rejection.retry_at, cluster_.now() + (++put_off_ * kBetweenPasses));
      return false;
    }
    planning_.steps += Effort::kLook * runs_under_caps(cluster_, job);
    if (!rejection.is_for_room() && under_caps_by(cluster_, job) == kNever) return false;
    planning_.spend_on_plan(cluster_);
    if (try_booking(cluster_, job)) return true;
    if (rejection.is_for_room()) rejection.cause = WaitCause::no_nodes;
    return false;
  }

  // It is worth it if the least that any of the line asks would fit, or if no node in service could hold this job.
  bool look_behind(const LiveJob& job, Candidate& next) {
    Line& line = *next.line;
    if (const auto least = try_job(cluster_, kind_, job, line.least, &filter_); !least) {
      next.rejection.include(least.error());
      if (next.rejection.cause != WaitCause::no_nodes || cluster_.nodes().has_in_service(job.shape)) return false;
    }
    std::erase_if(next.too_much, [&](const Resources& failed) { return failed.covers(job.shape.each); });
    next.too_much.push_back(job.shape.each);
    for (const Ticket& ticket : std::ranges::subrange{line.tickets.upper_bound(next.rank.ticket), line.tickets.end()}) {
      const Resources& each = cluster_.job(ticket.job).shape.each;
      if (std::ranges::any_of(next.too_much, [&](const Resources& failed) { return each.covers(failed); })) continue;
      next.rank = rank_of(cluster_, kind_, ticket);
      return true;
    }
    cluster_.recount_least(line);
    return false;
  }

  Cluster& cluster_;
  QueueKind kind_;
  Effort& effort_;
  Effort& planning_;
  int put_off_ = 0;
  bool has_served_ = false;
  Queue& queue_ = cluster_.queue_to_serve(kind_);
  FeasibilityFilter filter_{cluster_, kind_, effort_};
  Turns opened_;
  std::vector<AccountIndex> left_over_;  // For want of time.
};

}  // namespace

std::expected<Placement, Rejection> try_job(const Cluster& cluster, QueueKind queue, const LiveJob& job, Resources each,
                                            FeasibilityFilter* filter) {
  const auto rejected = [](WaitCause why, Time until = kNever) { return std::unexpected(Rejection{why, 1, until}); };
  if (filter != nullptr) filter->effort.steps += Effort::kSearch;
  const LiveReservation* own = cluster.find_reservation(job.shape.reservation);
  if (own != nullptr && own->terms.begin > cluster.after_grace()) return rejected(WaitCause::reservation);
  if (const auto cap = cap_in_the_way(cluster, job)) return rejected(*cap);
  if (queue == QueueKind::debug && !may_use_lane(cluster, job)) return rejected(WaitCause::not_covered);
  ClaimKind kind = queue == QueueKind::debug ? ClaimKind::debug : ClaimKind::none;
  if (queue == QueueKind::funded && own == nullptr && !has_unpaid_harm(cluster, job.account)) kind = ClaimKind::budget;
  auto room = find_room({.cluster = cluster, .job = job, .kind = kind, .each = each}, filter);
  if (filter != nullptr && job.funded && (room || room.error().cause == WaitCause::costly_victims))
    filter->effort.steps += Effort::kLook * runs_under_caps(cluster, job);
  if (room && !is_in_time(cluster, job, *room)) room = rejected(WaitCause::outranked);
  if (!room && own != nullptr) room.error().cause = WaitCause::reservation_full;
  if (!room && job.shape.idle_only) room.error().cause = WaitCause::idle_only;
  const bool must_leave = room && queue == QueueKind::funded && must_leave_room(cluster, job);
  return must_leave ? rejected(WaitCause::overdrawn, cluster.now() + kRetryUnprompted) : std::move(room);
}

void run_pass(Cluster& cluster) {
  cluster.carry_out_due();
  cluster.recount_capacity();
  Effort effort;
  Effort planning;  // Plans look at every node, so they have an allowance of their own and hold up no start.
  // Stopping a large run for a small job leaves room over, as does a suspended job that goes on, and a booking that
  // ends lets its budget have another.
  const auto has_more = [&] {
    return cluster.nodes().any_fresh(true) || cluster.queue(QueueKind::funded).summary().retry_at <= cluster.now();
  };
  for (bool again = true; again; again = has_more() && !effort.is_spent()) {
    serve_reservations(cluster);
    keep_nodes_for_debug(cluster);
    const std::vector<NodeIndex> fresh = cluster.take_fresh_nodes(true);
    serve_bookings(cluster, fresh, planning);
    keep_nodes_for_debug(cluster);
    Round{cluster, QueueKind::debug, effort, planning}.serve(fresh);
    Round{cluster, QueueKind::funded, effort, planning}.serve(fresh);
    if (!has_more() && !effort.is_spent())
      Round{cluster, QueueKind::free, effort, planning}.serve(cluster.take_fresh_nodes(false));
  }
}

Time next_pass(const Cluster& cluster) {
  Time next = std::min(next_booking_event(cluster), cluster.next_deadline());
  for (const QueueKind kind : kQueueKinds) next = std::min(next, cluster.queue(kind).summary().retry_at);
  for (const auto& [id, reservation] : cluster.reservations()) next = std::min(next, reservation.review_at);
  if (cluster.keeps_nodes()) next = std::min(next, lane_in_use_until(cluster));
  const bool is_due = next <= cluster.now() || cluster.nodes().any_fresh(true) || cluster.nodes().any_fresh(false);
  return is_due ? cluster.now() + kBetweenPasses : next;
}

}  // namespace bursar::core
