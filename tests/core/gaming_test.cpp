// Rules 11 to 13, on random small labs with a window of a day. The World's Checker looks at every turn too.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <random>
#include <string>

#include "script.hpp"

namespace bursar::testing {
namespace {

class Gaming : public ::testing::TestWithParam<unsigned> {
 protected:
  int one_of(std::initializer_list<int> values) { return values.begin()[random_() % values.size()]; }

  // Two honest budgets that always want more, and `x`, with about a tenth of 32 GPUs.
  std::string busy_lab() {
    std::string commands = "new window=1d; nodes 4; budget a share=45; budget b share=45; budget x share=10";
    for (const char* team : {"a", "b"}) {
      commands += fmt::format("; submit {0} {0} gpus={1} min={2}m work={3}m grace=30s restart=1m endless count=9", team,
                              one_of({2, 4}), one_of({30, 60}), one_of({170, 310}));
    }
    return commands;
  }

  // What x's jobs hold of the second and third days, in GPU-hours.
  static double held_by_x(const std::string& commands) {
    Script script;
    script.play_all(commands);
    return script.measure("held", "x");
  }

  static std::string in_children(int count, const std::string& job) {
    std::string commands;
    for (int child = 0; child < count; ++child) commands += fmt::format("; budget x/{}", child);
    for (int child = 0; child < count; ++child) commands += fmt::format("; submit x x/{} {}", child, job);
    return commands;
  }

  static constexpr const char* kTwoDays = "; until 1d; mark; until 3d";
  // x's share is 3.2 GPUs, so whole jobs move it by a third. bench/splitting holds a week's gain to a tenth.
  static constexpr double kMostGain = 1.35;

 private:
  std::mt19937 random_{GetParam()};
};

// Small jobs overlap for ever, so the nodes are never whole by themselves, and the budget is far over its allotment.
TEST_P(Gaming, NobodyWaitsForEver) {
  const int nodes = one_of({1, 2, 3});
  const int every = one_of({40, 90});
  const char* flooder = one_of({0, 1}) == 0 ? "x" : "other";
  const auto starts_under = [&](const char* policy) {
    Script script;
    script.play_all(fmt::format("new window=1d policy={}; nodes {}; budget x; budget other share=99", policy, nodes));
    for (int minute = 0; minute < 60 * 60; minute += every) {
      script.play_all(fmt::format("until {}m; submit small {} min=2h work=2h; submit own x work=2h", minute, flooder));
      if (minute == 3 * every) script.play(fmt::format("submit large x gpus=8 nodes={} work=1h", nodes));
    }
    return script.measure("starts", "large");
  };
  EXPECT_EQ(starts_under("bursar"), 1);
  EXPECT_EQ(starts_under("fairshare"), 0);
}

TEST_P(Gaming, SplittingABudgetDoesNotPay) {
  const std::string lab = busy_lab();
  const std::string job = fmt::format("gpus={} min=1h work=2h endless count=2", one_of({1, 2}));
  const double whole = held_by_x(lab + "; submit x x " + job + " count=8" + kTwoDays);
  EXPECT_LE(held_by_x(lab + in_children(one_of({4, 12, 30}), job) + kTwoDays), kMostGain * whole);
}

TEST_P(Gaming, SplittingWinsNoMoreFreeTime) {
  const std::string job = fmt::format("gpus={} free work={}m endless", one_of({1, 4, 8}), one_of({50, 130}));
  const std::string lab = fmt::format("new window=1d; nodes 4; budget a; budget x; submit a a {} count=40", job);
  EXPECT_LE(held_by_x(lab + in_children(one_of({5, 40}), job + " count=8") + kTwoDays), 0.52 * 32 * 48);
}

TEST_P(Gaming, ReplacingABudgetWithANewOneDoesNotPay) {
  const std::string lab = busy_lab();
  const int hours = one_of({3, 6});
  const auto held_with = [&](bool renames) {
    std::string commands = lab + "; budget x/0";
    for (int hour = 0; hour < 72; hour += hours) {
      const int child = renames ? hour : 0;
      if (child > 0) commands += fmt::format("; budget x/{}; budget x/{} share=0", child, child - hours);
      if (hour == 24) commands += "; mark";
      commands += fmt::format("; submit x x/{} min=1h work={}h count=8; until {}h", child, hours, hour + hours);
    }
    return held_by_x(commands);
  };
  EXPECT_LE(held_with(true), kMostGain * held_with(false));
}

TEST_P(Gaming, AFloodOfPeopleWithDebugJobsDoesNotPay) {
  const std::string lab = busy_lab();
  const auto held_with = [&](int people) {
    return held_by_x(lab + fmt::format("; submit x x gpus=2 min=15m work=15m endless count=40 people={}", people) +
                     kTwoDays);
  };
  EXPECT_LE(held_with(40), kMostGain * held_with(1));
}

// Gangs that want the whole cluster for a second, and a restart between any two.
TEST_P(Gaming, HarmIsPaidFor) {
  const std::string lab = busy_lab();
  const int gpus = one_of({1, 8});
  Script script;
  script.play_all(lab + "; until 1d; mark");
  for (int hour = 25; hour <= 72; ++hour) {
    script.play_all(fmt::format("submit x x gpus={} nodes=4 min=1s work=1s; until {}h; restart", gpus, hour));
  }
  constexpr double kGpuHoursInStop = 4 * 1.5 / 60;
  const double lost = (32 * 48) - script.measure("held", "all") + (script.measure("stops", "all") * kGpuHoursInStop);
  // Each day: a twentieth of its allotment, one last booking of under an hour, and the honest budgets' own churn.
  EXPECT_LE(lost, 2 * ((3.2 * 24 / 20) + 32 + 5));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Gaming, ::testing::Range(1U, 4U));

}  // namespace
}  // namespace bursar::testing
