// Queues that take more than one pass to look through.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <vector>

#include "core/scheduler.hpp"
#include "sim/baselines.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

// Each budget has one job, of one GPU, and the later budgets' have the higher priorities.
Scheduler with_budgets(int count, Policy policy) {
  Scheduler scheduler{with_policy({}, policy), Time{}};
  std::vector<Budget> budgets;
  budgets.reserve(count);
  for (int number = 0; number < count; ++number) {
    budgets.push_back({.id = static_cast<BudgetId>(number),
                       .path = fmt::format("b{}", number),
                       .allocations = {{"", {.share = {.millionths = Share::kOne}}}}});
  }
  scheduler.set_budgets(BudgetTree::make(budgets).value());
  scheduler.set_node({.name = "n1", .resources = {.gpus = 8}});
  for (int number = 0; number < count; ++number) {
    EXPECT_TRUE(scheduler.submit({.id = static_cast<JobId>(number),
                                  .person = "someone",
                                  .budget = static_cast<BudgetId>(number),
                                  .min_runtime = 1h,
                                  .priority = number}));
  }
  return scheduler;
}

TEST(LargeQueues, APassStartsAJobHoweverManyBudgetsWait) {
  EXPECT_FALSE(with_budgets(51'000, Policy::bursar).pass().starts.empty());
}

TEST(LargeQueues, OneQueueKeepsItsOrderAcrossAllBudgets) {
  constexpr int kBudgets = 3000;
  const Plan plan = with_budgets(kBudgets, Policy::priority).pass();
  ASSERT_EQ(plan.starts.size(), 8);
  for (int expected = kBudgets; const auto& run : plan.starts) EXPECT_EQ(run.job, static_cast<JobId>(--expected));
}

}  // namespace
}  // namespace bursar
