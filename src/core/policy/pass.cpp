#include "core/policy/pass.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "core/cluster/runs.hpp"
#include "core/cluster/service.hpp"
#include "core/policy/bookings.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/holdbacks.hpp"
#include "core/policy/order.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/prospects.hpp"
#include "core/policy/saving.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

// A review looks at every node. One pass does at most this much of that, and leaves the rest to the next.
constexpr std::size_t kNodesReviewedInPass = 100'000;

// The job at the head of a line, and what is worth trying for it.
struct Hopeful {
  Line* line = nullptr;
  JobIndex job = 0;
  bool search = false;
  bool book = false;
};
using Hopefuls = boost::container::small_vector<Hopeful, 16>;

// A budget, or in the debug lane a person, with lines to try.
struct Turn {
  std::uint32_t owner = 0;
  bool review = false;
};
using Turns = boost::container::small_vector<Turn, 32>;

// One round of a pass over one queue.
class Round {
 public:
  Round(Cluster& cluster, Queue& queue, const std::vector<NodeIndex>& fresh)
      : cluster_(cluster),
        queue_(queue),
        fresh_(fresh),
        footing_(&queue == &cluster.lane ? Footing::lane : Footing::turn),
        funded_(&queue != &cluster.free) {
    ++cluster.round;
    call_turns();
  }

  // Standings change with each placement, so the budgets are put in order again after each.
  void serve_by_standing() {
    const auto later = [&](const Turn& left, const Turn& right) {
      return budget_goes_first(cluster_, right.owner, left.owner);
    };
    std::ranges::make_heap(turns_, later);
    while (!turns_.empty()) {
      if (serve_one({&turns_.front(), 1})) {
        drop_hopeless_turns();
        std::ranges::make_heap(turns_, later);
      } else {
        std::ranges::pop_heap(turns_, later);
        turns_.pop_back();
      }
    }
  }

  // Each budget that starts a job goes to the back.
  void serve_in_rotation() {
    while (!turns_.empty() && has_room_left()) {
      const Turn turn = turns_.front();
      turns_.erase(turns_.begin());
      if (!serve_one({&turn, 1})) continue;
      queue_.send_to_back(turn.owner);
      turns_.push_back(turn);
    }
  }

  // With no regard to budgets.
  void serve_in_one_line() {
    while (serve_one({turns_.data(), turns_.size()})) {
    }
  }

 private:
  [[nodiscard]] const RoomIndex& reach() const {
    return cluster_.nodes.index(deepest_reach(cluster_.settings, funded_));
  }
  [[nodiscard]] bool has_room_left() const { return reach().gpus() > 0 || cluster_.gpuless_jobs > 0; }
  [[nodiscard]] bool fresh_nodes_have_room() const {
    return std::ranges::any_of(fresh_,
                               [&](NodeIndex node) { return reach().gpus_on(node) > 0 || cluster_.gpuless_jobs > 0; });
  }

  void call_turns() {
    const bool everyone = fresh_nodes_have_room();
    if (!everyone && !queue_.untried && queue_.review_at > cluster_.now) return;
    std::size_t reviews_left = 1 + (kNodesReviewedInPass / (cluster_.nodes.all().size() + 1));
    queue_.untried = false;
    queue_.review_at = kNever;
    for (const std::uint32_t owner : queue_.owners()) {
      Lines& lines = queue_[owner];
      const bool review = lines.review_at <= cluster_.now && reviews_left > 0;
      if (review) --reviews_left;
      if (review || lines.review_at == kNever) lines.review_at = cluster_.now + review_interval(cluster_.settings);
      if (review || everyone || lines.untried) turns_.push_back({.owner = owner, .review = review});
      queue_.review_at = std::min(queue_.review_at, lines.review_at);
    }
    if (&queue_ != &cluster_.funded) return;
    for (const Turn& turn : turns_) {
      if (!turn.review) continue;
      review_saving(cluster_, turn.owner);
      review_overdue(cluster_, turn.owner);
    }
  }

  void drop_hopeless_turns() {
    if (fresh_nodes_have_room()) return;
    const auto hopeless = [&](const Turn& turn) { return !turn.review && !queue_[turn.owner].untried; };
    turns_.erase(std::ranges::remove_if(turns_, hopeless).begin(), turns_.end());
  }

  // Starts or books the first job of these turns that it can. False once there is none.
  bool serve_one(std::span<const Turn> turns) {
    Hopefuls hopefuls;
    for (const Turn& turn : turns) gather(turn, hopefuls);
    while (!hopefuls.empty()) {
      const auto best = std::ranges::min_element(hopefuls, [&](const Hopeful& left, const Hopeful& right) {
        return job_goes_first(cluster_, cluster_.jobs[left.job], cluster_.jobs[right.job]);
      });
      if (serve(*best)) return true;
      pass_over(*best->line);
      hopefuls.erase(best);
    }
    for (const Turn& turn : turns) queue_[turn.owner].untried = false;
    return false;
  }

  void gather(const Turn& turn, Hopefuls& hopefuls) {
    Lines& lines = queue_[turn.owner];
    if (lines.empty()) return;
    Prospects prospects{cluster_, footing_, funded_, turn.owner, fresh_};
    if (!turn.review && !lines.untried && !prospects.any_on_fresh_nodes()) return;
    for (Line& line : lines) {
      if (line.passed_in == cluster_.round) continue;
      const bool may_book = &queue_ == &cluster_.funded && (turn.review || (line.untried && line.shape.nodes > 1));
      const bool search = prospects.worth_a_search(line, turn.review);
      const JobIndex head = search || may_book ? head_of(cluster_, line) : 0;
      const bool book = may_book && deserves_booking(cluster_, cluster_.jobs[head]);
      if ((search || book) && is_allowed(cluster_.jobs[head])) {
        hopefuls.push_back({.line = &line, .job = head, .search = search, .book = book});
      } else {
        pass_over(line);
      }
    }
  }

  [[nodiscard]] bool is_allowed(const LiveJob& job) const {
    return within_caps(cluster_, job.account, job.shape) &&
           (footing_ != Footing::lane ||
            cluster_.allowances.has_room(job.person, job.shape, cluster_.settings, cluster_.now));
  }

  bool serve(const Hopeful& hopeful) {
    if (hopeful.search && (start(hopeful.job) || start_by_own_priority(hopeful))) return true;
    if (hopeful.book) return try_booking(cluster_, hopeful.job);
    if (footing_ == Footing::lane) {
      const LiveJob& job = cluster_.jobs[hopeful.job];
      const Time out_of_patience = job.waiting_since + patience(cluster_.settings, footing_);
      if (out_of_patience > cluster_.now) queue_.review_by(job.person, out_of_patience);
    }
    return false;
  }

  // A job behind the head of its line may still be able to stop its owner's own runs.
  bool start_by_own_priority(const Hopeful& hopeful) {
    if (&queue_ != &cluster_.funded || cluster_.ranked_jobs[cluster_.jobs[hopeful.job].account] == 0) return false;
    for (const PersonalLine& own : hopeful.line->people) {
      const JobIndex job = own.tickets.begin()->job;
      if (job != hopeful.job && start(job)) return true;
    }
    return false;
  }

  bool start(JobIndex job) {
    auto room = find_room(cluster_, {.job = job, .footing = footing_});
    if (room) take_room_within_caps(cluster_, job, std::move(*room));
    return room.has_value();
  }

  void pass_over(Line& line) const {
    line.passed_in = cluster_.round;
    line.untried = false;
  }

  Cluster& cluster_;
  Queue& queue_;
  const std::vector<NodeIndex>& fresh_;
  Footing footing_;
  bool funded_;
  Turns turns_;
};

}  // namespace

void run_pass(Cluster& cluster) {
  carry_out_due(cluster);
  recount_capacity(cluster);

  // Stopping a large run for a small job leaves room over, which funded jobs are offered before free ones.
  std::vector<NodeIndex>& fresh = cluster.fresh_in_round;
  std::vector<NodeIndex>& all_fresh = cluster.fresh_in_pass;
  all_fresh.clear();
  for (bool again = true; again; again = cluster.nodes.any_fresh()) {
    fresh.clear();
    cluster.nodes.take_fresh(fresh);
    all_fresh.insert(all_fresh.end(), fresh.begin(), fresh.end());
    serve_bookings(cluster, fresh);
    Round{cluster, cluster.lane, fresh}.serve_in_one_line();
    Round budgets{cluster, cluster.funded, fresh};
    if (cluster.settings.policy == Policy::priority) {
      budgets.serve_in_one_line();
    } else {
      budgets.serve_by_standing();
    }
  }
  Round{cluster, cluster.free, all_fresh}.serve_in_rotation();
}

Time next_pass(const Cluster& cluster) {
  Time next =
      std::min({cluster.lane.review_at, cluster.funded.review_at, cluster.free.review_at, next_booking_event(cluster)});
  if (!cluster.protections.empty()) next = std::min(next, cluster.protections.top().first);
  for (const NodeIndex node : cluster.closing) next = std::min(next, closes_at(cluster.nodes[node]));
  return next > cluster.now ? next : cluster.now + std::chrono::seconds{1};
}

}  // namespace bursar::core
