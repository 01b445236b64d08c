#include "core/policy/pass.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <queue>
#include <utility>
#include <vector>

#include "core/cluster/runs.hpp"
#include "core/cluster/service.hpp"
#include "core/policy/bookings.hpp"
#include "core/policy/caps.hpp"
#include "core/policy/feasibility.hpp"
#include "core/policy/holdbacks.hpp"
#include "core/policy/order.hpp"
#include "core/policy/placement.hpp"
#include "core/policy/saving.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

// A pass reviews at most this many turns of the lane or of free jobs, and offers room to this many people in the lane:
// those who came first. The others' jobs also wait with their budgets.
constexpr std::size_t kMostTurnsInPass = 256;

// The job at the head of a line, and what is worth trying for it.
struct LineHead {
  Line* line = nullptr;
  JobIndex job = 0;
  bool search = false;
  bool book = false;
};
using LineHeads = boost::container::small_vector<LineHead, 16>;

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
        kind_(&queue == &cluster.lane ? ClaimKind::lane : ClaimKind::turn),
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
      if (serve_one(turns_.front())) {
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
      if (!serve_one(turn)) continue;
      queue_.send_to_back(turn.owner);
      turns_.push_back(turn);
    }
  }

  // With no regard to budgets. Each turn waits in a heap with the first of its jobs that is worth trying.
  void serve_in_one_line() {
    using Entry = std::pair<JobIndex, Turn>;
    const auto later = [&](const Entry& left, const Entry& right) { return goes_first(right.first, left.first); };
    std::priority_queue<Entry, std::vector<Entry>, decltype(later)> line{later};
    const auto line_up = [&](const Turn& turn) {
      LineHeads line_heads = gather(turn);
      if (line_heads.empty()) queue_[turn.owner].untried = false;
      if (!line_heads.empty()) line.emplace(first_of(line_heads)->job, turn);
    };
    for (const Turn& turn : turns_) {
      const bool crowded = kind_ == ClaimKind::lane && line.size() >= kMostTurnsInPass;
      if (!crowded || turn.review || queue_[turn.owner].untried) line_up(turn);
    }
    while (!line.empty()) {
      const auto [job, turn] = line.top();
      line.pop();
      LineHeads line_heads = gather(turn);  // The room may have gone meanwhile.
      const auto line_head = std::ranges::find(line_heads, job, &LineHead::job);
      if (line_head != line_heads.end() && !serve(*line_head)) pass_over(*line_head->line);
      line_up(turn);
    }
  }

 private:
  [[nodiscard]] const RoomIndex& reach() const {
    return cluster_.nodes.index(deepest_reach(cluster_.settings, funded_));
  }
  [[nodiscard]] bool has_room_left() const { return reach().gpus() > 0 || cluster_.gpuless_jobs > 0; }
  [[nodiscard]] FreshRoom fresh_room() const { return {cluster_, deepest_reach(cluster_.settings, funded_), fresh_}; }

  // When not every review that is due fits in this pass, the longest due go first.
  [[nodiscard]] Time latest_review_due(std::size_t reviews) const {
    if (queue_.review_at > cluster_.now || queue_.owners().size() <= reviews) return cluster_.now;
    std::vector<Time> times;
    for (const std::uint32_t owner : queue_.owners()) times.push_back(queue_[owner].review_at);
    const auto last = times.begin() + static_cast<std::ptrdiff_t>(reviews) - 1;
    std::ranges::nth_element(times, last);
    return std::min(*last, cluster_.now);
  }

  void call_turns() {
    const FreshRoom room = fresh_room();
    if (!room.any() && !queue_.untried && queue_.review_at > cluster_.now) return;
    std::size_t reviews_left =
        &queue_ == &cluster_.funded ? reviews_in_pass(cluster_.nodes.all().size()) : kMostTurnsInPass;
    const Time latest = latest_review_due(reviews_left);
    queue_.untried = false;
    queue_.review_at = kNever;
    for (const std::uint32_t owner : queue_.owners()) {
      Lines& lines = queue_[owner];
      const bool review = lines.review_at <= latest && reviews_left > 0;
      if (review) --reviews_left;
      if (review || lines.review_at == kNever) lines.review_at = cluster_.now + review_interval(cluster_.settings);
      if (review || lines.untried || room.might_serve(lines)) turns_.push_back({.owner = owner, .review = review});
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
    const FreshRoom room = fresh_room();
    const auto hopeless = [&](const Turn& turn) {
      return !turn.review && !queue_[turn.owner].untried && !room.might_serve(queue_[turn.owner]);
    };
    turns_.erase(std::ranges::remove_if(turns_, hopeless).begin(), turns_.end());
  }

  [[nodiscard]] bool goes_first(JobIndex left, JobIndex right) const {
    return job_goes_first(cluster_, cluster_.jobs[left], cluster_.jobs[right]);
  }
  [[nodiscard]] LineHeads::iterator first_of(LineHeads& line_heads) const {
    return std::ranges::min_element(
        line_heads, [&](JobIndex left, JobIndex right) { return goes_first(left, right); }, &LineHead::job);
  }

  // Starts or books the first job of this turn that it can. False once there is none.
  bool serve_one(const Turn& turn) {
    LineHeads line_heads = gather(turn);
    while (!line_heads.empty()) {
      const auto first = first_of(line_heads);
      if (serve(*first)) return true;
      pass_over(*first->line);
      line_heads.erase(first);
    }
    queue_[turn.owner].untried = false;
    return false;
  }

  LineHeads gather(const Turn& turn) {
    LineHeads line_heads;
    Lines& lines = queue_[turn.owner];
    if (lines.empty()) return line_heads;
    FeasibilityFilter filter{cluster_, kind_, funded_, turn.owner, fresh_};
    if (!turn.review && !lines.untried && !filter.any_on_fresh_nodes()) return line_heads;
    for (Line& line : lines) {
      if (line.passed_in == cluster_.round) continue;
      if (kind_ == ClaimKind::lane && !may_ride_lane(turn.owner, line.shape)) {
        pass_over(line);
        continue;
      }
      const bool may_book = &queue_ == &cluster_.funded && (turn.review || (line.untried && line.shape.nodes > 1));
      const bool search = filter.worth_a_search(line, turn.review);
      const JobIndex head = search || may_book ? head_of(cluster_, line) : 0;
      const bool book = may_book && deserves_booking(cluster_, cluster_.jobs[head]);
      if ((search || book) && within_caps(cluster_, cluster_.jobs[head].account, line.shape)) {
        line_heads.push_back({.line = &line, .job = head, .search = search, .book = book});
      } else {
        pass_over(line);
      }
    }
    return line_heads;
  }

  [[nodiscard]] bool may_ride_lane(PersonIndex person, const Shape& shape) const {
    return std::ranges::find(without_room_, shape) == without_room_.end() &&
           cluster_.allowances.has_room(person, shape, cluster_.settings, cluster_.now);
  }

  bool serve(const LineHead& line_head) {
    if (line_head.search && (start(line_head.job) || start_by_own_priority(line_head))) return true;
    if (line_head.book) return try_booking(cluster_, line_head.job);
    if (kind_ == ClaimKind::lane) {
      const LiveJob& job = cluster_.jobs[line_head.job];
      const Time out_of_patience = job.waiting_since + patience(cluster_.settings, kind_);
      if (out_of_patience > cluster_.now) {
        queue_.review_by(job.person, out_of_patience);
      } else if (has_full_rights(job)) {
        without_room_.push_back(job.shape);
      }
    }
    return false;
  }

  // A promise on another cluster limits a job, and so may a booking of its own budget.
  [[nodiscard]] bool has_full_rights(const LiveJob& job) const {
    return !job.booked_elsewhere && std::ranges::all_of(cluster_.booked, [&](JobIndex booked) {
      return booking_may_stop(cluster_, cluster_.jobs[booked], job);
    });
  }

  // A job behind the head of its line may still be able to stop its owner's own runs.
  bool start_by_own_priority(const LineHead& line_head) {
    if (&queue_ != &cluster_.funded || cluster_.ranked_jobs[cluster_.jobs[line_head.job].account] == 0) return false;
    return std::ranges::any_of(line_head.line->people, [&](const PersonalLine& own) {
      const JobIndex job = own.tickets.begin()->job;
      return job != line_head.job && start(job);
    });
  }

  bool start(JobIndex job) {
    auto room = find_room(cluster_, {.job = job, .kind = kind_});
    if (!room || !is_in_time(cluster_, cluster_.jobs[job], *room)) return false;
    take_room_within_caps(cluster_, job, std::move(*room));
    return true;
  }

  void pass_over(Line& line) const {
    line.passed_in = cluster_.round;
    line.untried = false;
  }

  Cluster& cluster_;
  Queue& queue_;
  const std::vector<NodeIndex>& fresh_;
  ClaimKind kind_;
  bool funded_;
  Turns turns_;
  std::vector<Shape> without_room_;  // In the lane: shapes for which a job with full rights found none.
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
  Time next = next_booking_event(cluster);
  const auto wake_by = [&](Time due) { next = std::min(next, next_try(cluster.now, due)); };
  for (const Queue* queue : {&cluster.lane, &cluster.funded, &cluster.free}) wake_by(queue->review_at);
  if (!cluster.protections.empty()) wake_by(cluster.protections.top().first);
  for (const NodeIndex node : cluster.closing) wake_by(closes_at(cluster.nodes[node]));
  return next;
}

}  // namespace bursar::core
