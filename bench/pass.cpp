// Times the passes of a full cluster whose queue is kept at a given depth, and prints the result as JSON.
//
//   bench-pass GPUS BUDGETS QUEUED PASSES

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/scheduler.hpp"
#include "cpu_time.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

constexpr int kBudgetsInProgramme = 10;
constexpr int kPeopleInBudget = 10;

class BusyCluster {
 public:
  BusyCluster(int gpus, int budgets, int queued) : budgets_(budgets) {
    std::vector<Budget> tree;
    const auto add = [&](int id, std::string path) {
      tree.push_back({BudgetId{id}, std::move(path), {{"", {.share = {.millionths = (1 + below(4)) * Share::kOne}}}}});
    };
    for (int budget = 0; budget < budgets; ++budget) {
      const int programme = budget / kBudgetsInProgramme;
      if (budget % kBudgetsInProgramme == 0) add(budgets + programme, fmt::format("p{}", programme));
      add(budget, fmt::format("p{}/b{}", programme, budget));
    }
    scheduler_.set_budgets(BudgetTree::make(std::move(tree)).value());
    for (int node = 0; node < gpus / 8; ++node) {
      scheduler_.set_node(
          {.name = fmt::format("n{}", node), .resources = {.gpus = 8}, .rack = std::to_string(node / 16)});
    }
    for (int job = 0; job < queued; ++job) submit();
  }

  // Moves on to the next event, and returns how long its pass took.
  double step() {
    scheduler_.advance(endings_.empty() ? next_pass_ : std::min(next_pass_, endings_.begin()->first));
    while (!endings_.empty() && endings_.begin()->first <= now()) {
      const JobId job = endings_.extract(endings_.begin()).value().second;
      ends_.erase(job);
      scheduler_.ended(job, now());
    }
    const double before = cpu_milliseconds();
    const Plan plan = scheduler_.pass();
    const double taken = cpu_milliseconds() - before;

    next_pass_ = plan.next_pass;
    for (const Run& run : plan.starts) {
      scheduler_.started(run.job, now());
      end_at(run.job, now() + 10min + std::chrono::seconds{below(12 * 3600)});
      if (run.funded) next_pass_ = std::min(next_pass_, run.protected_until);
      if (run.number == 1) submit();
    }
    for (const Run& run : plan.stops) end_at(run.job, now() + scheduler_.request(run.job)->grace);
    return taken;
  }

  [[nodiscard]] Time now() const { return scheduler_.now(); }
  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }

  // In a hundred jobs: 10 debug, 30 free, 55 on one node and 5 gangs.
  void submit() {
    static constexpr std::array kGpus{1, 1, 1, 2, 4, 8};
    static constexpr std::array kHours{1h, 2h, 4h, 8h, 8h};
    const int budget = below(budgets_);
    JobRequest job{.id = JobId{next_id_++},
                   .person = fmt::format("u{}-{}", budget, below(kPeopleInBudget)),
                   .budget = BudgetId{budget},
                   .submitted = now(),
                   .each = {.gpus = kGpus.at(below(kGpus.size()))},
                   .min_runtime = kHours.at(below(kHours.size())),
                   .grace = 30s,
                   .restart = 1min};
    if (const int kind = below(100); kind < 40) {
      job.min_runtime = kind < 10 ? 15min : 0min;
    } else if (kind >= 95) {
      job.nodes = 2 << below(4);
      job.each.gpus = 8;
    }
    scheduler_.submit(std::move(job)).value();
  }

  void end_at(JobId job, Time time) {
    endings_.erase({std::exchange(ends_[job], time), job});
    endings_.emplace(time, job);
  }

  std::mt19937 random_{1};
  Scheduler scheduler_{{}, Time{}};
  int budgets_;
  std::int64_t next_id_ = 0;
  Time next_pass_;
  std::map<JobId, Time> ends_;
  std::set<std::pair<Time, JobId>> endings_;
};

void time_passes(int gpus, int budgets, int queued, int passes) {
  BusyCluster cluster{gpus, budgets, queued};
  const double filling = cluster.step();
  std::vector<double> times(static_cast<std::size_t>(passes));
  for (double& time : times) time = cluster.step();
  std::ranges::sort(times);

  const double before = cpu_milliseconds();
  const std::size_t depth = cluster.scheduler().queue().size();
  const double sorting = cpu_milliseconds() - before;
  fmt::print(R"({{"queued": {}, "hours": {:.1f}, "filling_ms": {:.1f}, "p50_ms": {:.3f}, "p99_ms": {:.3f}, )"
             R"("max_ms": {:.1f}, "sorting_ms": {:.1f}}})"
             "\n",
             depth, std::chrono::duration<double>(cluster.now() - Time{}) / 1h, filling, times[times.size() / 2],
             times[times.size() * 99 / 100], times.back(), sorting);
}

}  // namespace
}  // namespace bursar

int main(int count, char** values) {
  const std::span words{values, static_cast<std::size_t>(count)};
  if (words.size() != 5) {
    fmt::print(stderr, "usage: bench-pass GPUS BUDGETS QUEUED PASSES\n");
    return 2;
  }
  bursar::time_passes(std::stoi(words[1]), std::stoi(words[2]), std::stoi(words[3]), std::stoi(words[4]));
  return 0;
}
