// Times what a queue costs when each of its jobs asks for another amount of memory, and prints the result as JSON.
//
//   bench-shapes SHAPES

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>

#include "cpu_time.hpp"
#include "sim/forecast.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

constexpr int kNodes = 4;
constexpr int kRuns = kNodes * 8;

JobRequest job_of(int id, Resources each, Time now) {
  return {.id = JobId{id}, .person = "ana", .budget = BudgetId{1}, .submitted = now, .each = each, .min_runtime = 1h};
}

// Full of runs that are past their protection, and that no waiting job may stop.
Scheduler with_shapes_waiting(int shapes) {
  Scheduler scheduler{{}, Time{}};
  scheduler.set_budgets(
      BudgetTree::make({{BudgetId{1}, "lab", {{"", {.share = {.millionths = Share::kOne}}}}}}).value());
  for (int node = 0; node < kNodes; ++node) {
    scheduler.set_node({.name = fmt::format("n{}", node), .resources = {.gpus = 8, .memory_mib = 1 << 20}});
  }
  for (int id = 0; id < kRuns; ++id) {
    JobRequest job = job_of(id, {.gpus = 1}, Time{});
    job.priority = 1;
    scheduler.submit(job).value();
  }
  for (const Run& run : scheduler.pass().starts) scheduler.started(run.job, Time{});
  scheduler.advance(Time{2h});
  for (int shape = 0; shape < shapes; ++shape) {
    scheduler.submit(job_of(kRuns + shape, {.gpus = 2 << (shape % 3), .memory_mib = 1000 + shape}, scheduler.now()))
        .value();
  }
  scheduler.pass();
  return scheduler;
}

// The least of a few tries, each on a copy of its own.
template <typename Work>
double time_on_copies(const Scheduler& scheduler, Work work) {
  double least = std::numeric_limits<double>::max();
  for (int attempt = 0; attempt < 3; ++attempt) {
    Scheduler copy = scheduler;
    const double before = cpu_milliseconds();
    work(copy);
    least = std::min(least, cpu_milliseconds() - before);
  }
  return least;
}

void time_shapes(int shapes) {
  const Scheduler waiting = with_shapes_waiting(shapes);
  const double pass = time_on_copies(waiting, [](Scheduler& scheduler) {
    for (const JobId job : {JobId{0}, JobId{1}}) scheduler.ended(job, scheduler.now());
    scheduler.pass();
  });
  const double whole_queue =
      time_on_copies(waiting, [](Scheduler& scheduler) { forecast(scheduler, {}, scheduler.queue()); });
  const double dry_run = time_on_copies(waiting, [&](Scheduler& scheduler) {
    const JobRequest job = job_of(kRuns + shapes, {.gpus = 8}, scheduler.now());
    scheduler.submit(job).value();
    forecast(scheduler, {}, std::array{job.id});
  });
  fmt::print(R"({{"A pass after two runs end": {:.3f}, "A forecast of the queue": {:.3f}, "A dry run": {:.3f}}})"
             "\n",
             pass, whole_queue, dry_run);
}

}  // namespace
}  // namespace bursar

int main(int count, char** values) {
  const std::span words{values, static_cast<std::size_t>(count)};
  if (words.size() != 2) {
    fmt::print(stderr, "usage: bench-shapes SHAPES\n");
    return 2;
  }
  bursar::time_shapes(std::stoi(words[1]));
  return 0;
}
