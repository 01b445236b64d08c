#include "web/gpu_series.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace bursar {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(GpuSeries, AveragesStaysThatBeginAndEndInsideSteps) {
  GpuSeries series{SeriesSteps::dividing(Time{0s}, Time{40s}, 4)};
  series.add(Time{5s}, Time{32s}, 8);
  series.add(Time{12s}, Time{13s}, 1);
  EXPECT_THAT(series.means(), ElementsAre(4, 8.1, 8, 1.6));
}

TEST(GpuSeries, CountsOnlyThePartInsideThePeriod) {
  GpuSeries series{SeriesSteps::dividing(Time{100s}, Time{120s}, 2)};
  series.add(Time{0s}, kNever, 2);
  series.add(Time{0s}, Time{100s}, 64);
  series.add(Time{120s}, Time{130s}, 64);
  series.add(Time{115s}, Time{105s}, 64);
  EXPECT_THAT(series.means(), ElementsAre(2, 2));
}

TEST(GpuSeries, ALevelHoldsUntilItIsSetAgain) {
  GpuSeries series{SeriesSteps::dividing(Time{10s}, Time{40s}, 3)};
  series.set(Time{0s}, 16);
  series.set(Time{25s}, 8);
  EXPECT_THAT(series.means(), ElementsAre(16, 12, 8));
}

TEST(GpuSeries, AShortLastStepIsNotDiluted) {
  GpuSeries series{SeriesSteps::dividing(Time{0s}, Time{10s}, 3)};
  series.add(Time{0s}, kNever, 5);
  EXPECT_THAT(series.means(), ElementsAre(5, 5, 5));
}

TEST(GpuSeries, AnEmptyPeriodHasNoSteps) {
  GpuSeries series{SeriesSteps::dividing(Time{10s}, Time{10s}, 3)};
  series.add(Time{0s}, kNever, 5);
  EXPECT_THAT(series.means(), ElementsAre());
}

}  // namespace
}  // namespace bursar
