#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <climits>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/cluster/account_tree.hpp"
#include "core/cluster/live_job.hpp"

namespace bursar::core {

// A job's place among its owner's, lower first, and all else that the order inside a budget reads of it.
struct Ticket {
  bool not_put_first = false;
  std::int64_t lowness = 0;  // Its priority, negated.
  Time submitted;
  JobId id{};
  JobIndex job = 0;
  SpenderIndex spender = 0;
  Charge charge = 0;

  static Ticket of(const LiveJob& job) {
    const JobRequest& asked = job.request;
    return {!asked.first, -std::int64_t{asked.priority}, asked.submitted, asked.id, job.index,
            job.spender,  job.rounded_charge()};
  }
  auto operator<=>(const Ticket&) const = default;
};

struct LineKey {
  Shape shape;  // With no CPUs and no memory.
  Charge charge = 0;
  SpenderIndex spender = 0;

  static LineKey of(const LiveJob& job) {
    LineKey key{job.shape, job.rounded_charge(), job.spender};
    key.shape.each = {.gpus = job.shape.each.gpus};
    if (job.shape.roles != nullptr) {  // Room on any node may be what one of its roles lacks.
      key.shape.role_gpus = job.shape.gpus();
      key.shape.each.gpus = 0;
    }
    return key;
  }
  bool operator==(const LineKey&) const = default;
  friend std::size_t hash_value(const LineKey& key);
};

// One person's waiting jobs of one shape and size, CPUs and memory aside. A pass tries the head, and the others only if
// one that asked for the least of both would fit, so its cost does not grow with their number. What it reads of
// every line comes first, and fits one cache line.
struct alignas(kCacheLine) Line {
  Rejection rejection;           // Of the last try.
  std::uint64_t counted_in = 0;  // The last round whose fresh nodes it has seen.
  bool is_uniform = true;        // All its jobs ask for `least`.
  LineKey key;
  Ticket first;     // A copy, since a pass ranks many more lines than it starts.
  Resources least;  // No more than any of them asks.
  std::set<Ticket> tickets;

  // The reasons that are told, and the version of the cluster that they hold for.
  mutable std::map<Resources, WaitCause> diagnoses;
  mutable std::uint64_t diagnosed_in = 0;

  [[nodiscard]] JobIndex head() const { return first.job; }
  // Of its jobs, if they are funded.
  [[nodiscard]] MilliGpus least_rate() const { return (key.charge / key.shape.min_runtime.count()) - kRateStep + 1; }
  [[nodiscard]] bool waits_for_room() const {
    return rejection.cause < WaitCause::max_gpus || rejection.cause == WaitCause::no_idle_gpus;
  }
};
using Lines = std::vector<Line>;  // In no order.

// The tree of the budgets that have waiting jobs, with each one's lines and when they are next worth trying.
class Queue {
 public:
  // Bounds on the lines of a budget or a subtree, by which a pass skips them all without a look.
  struct Summary {
    int fewest_gpus = INT_MAX;  // On a node.
    Duration shortest_stay = Duration::max();
    Time retry_at = kNever;

    static Summary of(const Line& line) {
      return {line.key.shape.each.gpus, line.key.shape.stay(), line.rejection.retry_at};
    }
    void include(const Summary& other) {
      fewest_gpus = std::min(fewest_gpus, other.fewest_gpus);
      shortest_stay = std::min(shortest_stay, other.shortest_stay);
      retry_at = std::min(retry_at, other.retry_at);
    }
  };
  using FewestByTier = std::array<int, kTiers.size()>;  // Of the GPUs on a node, among budgets of that tier or better.

  void add(const Ledger& ledger, const LiveJob& job);
  void remove(const LiveJob& job);
  void follow_tree(const Ledger& ledger);  // After budgets have moved.

  [[nodiscard]] const Accounts& accounts() const { return tree_.budgets(); }  // Those that have lines.
  [[nodiscard]] const Accounts& children(AccountIndex account) const { return tree_.children(account); }
  [[nodiscard]] const Summary& summary(AccountIndex account = kRoot) const { return tree_[account].summary; }
  const FewestByTier& digest(const Ledger& ledger, AccountIndex subtree, const auto& make) const {
    return tree_.digest(ledger, subtree, make);
  }
  [[nodiscard]] const Lines& lines(AccountIndex account) const { return tree_[account].lines; }
  [[nodiscard]] const Line& line_of(const LiveJob& job) const {
    return lines(job.account)[places_.at(LineKey::of(job))];
  }
  [[nodiscard]] std::int64_t gpus_wanted_by(AccountIndex account) const;  // By its jobs that wait for room.
  [[nodiscard]] std::uint64_t round() const { return round_; }
  [[nodiscard]] bool has_had_turn(AccountIndex account) const { return tree_[account].closed_in == round_; }

  // Has the lines of a budget or a subtree tried again: all of them, or those whose rejection no longer holds.
  void wake(AccountIndex account);
  template <typename Predicate>
  void wake(AccountIndex account, Predicate is_outdated) {
    if (!accounts().contains(account)) return;
    for (Line& line : tree_[account].lines) {
      if (!is_outdated(line)) continue;
      line.rejection.retry_at = Time::min();
      include(account, {.retry_at = Time::min()});
    }
  }
  void wake_all();

  // A budget's turn in a pass: open it, note a rejection on each line that was tried, and close it.
  Lines& open_turn(AccountIndex account);
  void close_turn(AccountIndex account);
  void close_round();

 private:
  struct Branch {
    Summary summary;
    bool woken = false;     // All its lines are to be tried as if they were new.
    bool is_loose = false;  // Its children's summaries may have become tighter than its own.
    std::uint64_t closed_in = 0;
    Lines lines;
  };

  void include(AccountIndex account, const Summary& summary);  // In its own, and in all those above.
  void loosen_above(AccountIndex account);
  const Summary& tighten(AccountIndex account);

  AccountTree<Branch, FewestByTier> tree_;
  boost::unordered_flat_map<LineKey, std::size_t> places_;  // Of each line, among its budget's.
  std::uint64_t round_ = 1;
};

// The priorities and minimum charges of one person's waiting jobs in one budget.
class alignas(kCacheLine) Backlog {
 public:
  void count(const LiveJob& job, int sign);

  [[nodiscard]] int top_priority() const { return priorities_.rbegin()->first; }
  [[nodiscard]] Charge largest_charge() const { return charges_.rbegin()->first; }

 private:
  boost::container::small_flat_map<int, int, 2> priorities_;
  boost::container::small_flat_map<Charge, int, 4> charges_;
};

}  // namespace bursar::core
