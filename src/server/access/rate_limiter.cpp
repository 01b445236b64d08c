#include "server/access/rate_limiter.hpp"

#include <algorithm>

namespace bursar {

bool RateLimiter::admit(const std::string& caller, double per_second, Clock::time_point now) {
  if (now >= next_sweep_) {
    std::erase_if(paid_until_, [now](const auto& entry) { return entry.second <= now; });
    next_sweep_ = now + kBurst;
  }
  const auto cost = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>{1 / per_second});
  Clock::time_point& paid_until = paid_until_[caller];
  const Clock::time_point with_this_one = std::max(paid_until, now) + cost;
  if (with_this_one > now + kBurst) return false;
  paid_until = with_this_one;
  return true;
}

}  // namespace bursar
