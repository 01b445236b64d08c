#include "server/access/rate_limiter.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <string>

namespace bursar {
namespace {

constexpr RateLimiter::Clock::time_point kStart{std::chrono::hours{1}};

int admitted_of_many(RateLimiter& limiter, RateLimiter::Clock::time_point now) {
  int admitted = 0;
  for (int attempt = 0; attempt < 1000; ++attempt) admitted += limiter.admit("ana", 10, now) ? 1 : 0;
  return admitted;
}

TEST(RateLimiter, AllowsABurstAndThenTheRate) {
  RateLimiter limiter;
  EXPECT_EQ(admitted_of_many(limiter, kStart), 20);
  EXPECT_EQ(admitted_of_many(limiter, kStart + std::chrono::seconds{1}), 10);
  EXPECT_EQ(admitted_of_many(limiter, kStart + std::chrono::hours{1}), 20);
}

TEST(RateLimiter, ForgetsCallersWhoHaveGoneQuiet) {
  RateLimiter limiter;
  for (int caller = 0; caller < 100; ++caller) limiter.admit(std::to_string(caller), 10, kStart);
  limiter.admit("ana", 10, kStart + std::chrono::minutes{1});
  EXPECT_EQ(limiter.callers_remembered(), 1);
}

}  // namespace
}  // namespace bursar
