// Times the passes of a cluster whose budgets all fill their max_gpus with free runs, and then each submit one funded
// job, for which those must give way. Prints the result as JSON.
//
//   bench-caps GPUS BUDGETS

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/scheduler.hpp"
#include "cpu_time.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

// Runs passes until none is due, and returns the longest.
double settle(Scheduler& scheduler) {
  double longest = 0;
  for (Time next = scheduler.now(); next <= scheduler.now() + 1s;) {
    scheduler.advance(next);
    const double before = cpu_milliseconds();
    const Plan plan = scheduler.pass();
    longest = std::max(longest, cpu_milliseconds() - before);
    for (const Run& run : plan.starts) scheduler.started(run.job, scheduler.now());
    next = plan.next_pass;
  }
  return longest;
}

void time_passes(int gpus, int budgets) {
  const int cap = gpus / 2 / budgets;
  Scheduler scheduler{{}, Time{}};
  std::vector<Budget> tree;
  tree.reserve(static_cast<std::size_t>(budgets));
  for (int budget = 0; budget < budgets; ++budget) {
    const Allocation allocation{.share = {.millionths = Share::kOne}, .max_gpus = cap};
    tree.push_back({BudgetId{budget}, fmt::format("b{}", budget), {{"", allocation}}});
  }
  scheduler.set_budgets(BudgetTree::make(std::move(tree)).value());
  for (int node = 0; node < gpus / 8; ++node)
    scheduler.set_node({.name = fmt::format("n{}", node), .resources = {.gpus = 8}});

  std::int64_t next_id = 0;
  const auto submit_to_all = [&](JobRequest job) {
    for (int budget = 0; budget < budgets; ++budget) {
      job.id = JobId{next_id++};
      job.budget = BudgetId{budget};
      scheduler.submit(job).value();
    }
  };
  for (int job = 0; job < cap; ++job) submit_to_all({.person = "u", .grace = 10s});
  settle(scheduler);
  submit_to_all({.person = "u", .nodes = std::max(1, cap / 32), .each = {.gpus = 8}, .min_runtime = 1h});
  fmt::print("{{\"max_ms\": {:.1f}}}\n", settle(scheduler));
}

}  // namespace
}  // namespace bursar

int main(int count, char** values) {
  const std::span words{values, static_cast<std::size_t>(count)};
  if (words.size() != 3) {
    fmt::print(stderr, "usage: bench-caps GPUS BUDGETS\n");
    return 2;
  }
  bursar::time_passes(std::stoi(words[1]), std::stoi(words[2]));
  return 0;
}
