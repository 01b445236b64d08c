#include "core/ledger/level.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <vector>

namespace bursar::core {
namespace {

Time at(std::int64_t milliseconds) { return Time{Duration{milliseconds}}; }

TEST(Level, AgreesWithCountingEachMomentWhateverTheOrderOfChanges) {
  constexpr int kMoments = 200;
  std::mt19937 random{1};
  Level level;
  std::vector<std::int64_t> moments(kMoments);
  for (int change = 0; change < 300; ++change) {
    const int from = static_cast<int>(random() % kMoments);
    const int amount = static_cast<int>(random() % 21) - 10;
    level.add(at(from), amount);
    for (int moment = from; moment < kMoments; ++moment) moments[moment] += amount;

    const int begin = static_cast<int>(random() % kMoments);
    const int end = begin + static_cast<int>(random() % (kMoments - begin));
    ASSERT_EQ(level.area(at(begin), at(end)), std::reduce(moments.begin() + begin, moments.begin() + end));
  }
}

TEST(Level, AgreesWithCountingEachMomentOfASlidingWindow) {
  constexpr int kMoments = 2000;
  constexpr int kWindow = 50;
  std::mt19937 random{1};
  Level level;
  std::vector<std::int64_t> moments(kMoments);
  for (int now = kWindow; now < kMoments; ++now) {
    if (random() % 8 == 0) {
      const int from = now - static_cast<int>(random() % 4 == 0 ? random() % kWindow : 0);
      const int amount = static_cast<int>(random() % 21) - 10;
      level.forget_before(at(now - kWindow));
      level.add(at(from), amount);
      for (int moment = from; moment < kMoments; ++moment) moments[moment] += amount;
    }
    ASSERT_EQ(level.area(at(now - kWindow), at(now)), std::reduce(&moments[now - kWindow], &moments[now])) << now;
  }
}

TEST(Level, StaysExactAfterItsRunningTotalHasWrapped) {
  constexpr std::int64_t kHuge = 100'000 * kOneGpu;
  const Time later = at(0) + std::chrono::years{9000};
  Level level;
  level.add(at(0), kHuge);
  level.add(later, 1);
  EXPECT_EQ(level.area(later - Duration{10}, later + Duration{10}), (20 * kHuge) + 10);
}

TEST(Level, ForgettingThePastChangesNoAnswerAboutTheWindow) {
  Level level;
  for (int moment = 0; moment < 1000; ++moment) level.add(at(moment), moment % 2 == 0 ? 3 : -3);
  level.forget_before(at(900));
  EXPECT_EQ(level.area(at(900), at(1000)), 150);
}

}  // namespace
}  // namespace bursar::core
