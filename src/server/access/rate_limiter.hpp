#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <unordered_map>

namespace bursar {

// Lets each caller keep up a rate of requests, and run ahead of it by a burst.
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kBurst{2};  // The rate's worth of requests over this time may come at once.

  bool admit(const std::string& caller, double per_second, Clock::time_point now);
  [[nodiscard]] std::size_t callers_remembered() const { return paid_until_.size(); }

 private:
  // When each caller's requests so far would have been sent, had they kept to the rate.
  std::unordered_map<std::string, Clock::time_point> paid_until_;
  Clock::time_point next_sweep_;
};

}  // namespace bursar
