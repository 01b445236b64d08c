#pragma once

#include <algorithm>
#include <chrono>

#include "core/units.hpp"

namespace bursar {

// When to read the whole queue, which is the one costly thing that bursar asks of slurmctld. It is read when something
// has changed, but never for more than half of the time, and otherwise ever more rarely.
class LookSchedule {
 public:
  [[nodiscard]] bool may_look(Time now) const { return now >= earliest_; }
  [[nodiscard]] Time next_look() const { return std::max(earliest_, due_); }
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] Duration cost() const { return cost_; }

  // Short at first, so that `bursar status` soon shows an outage, and then long enough for a slow controller.
  [[nodiscard]] Duration patience() const {
    return std::min(kMostPatience, std::max(kLeastPatience, cost_ * kPatienceInLooks) * doubled(failures_));
  }

  void changed(Time now) {
    last_change_ = now;
    due_ = now;
  }

  // Some changes move no counter, such as a dependency being met. They tend to follow one that did.
  void succeeded(Time began, Time now, Time wake) {
    failures_ = 0;
    cost_ = now - began;
    earliest_ = now + std::max(kLeastRest, cost_);
    const Duration longest = std::max(kQuietRest, cost_ * kQuietRestInLooks);
    due_ = std::min(wake, now + std::clamp(now - last_change_, kSettlingRest, longest));
  }

  void failed(Time now) { earliest_ = due_ = now + std::min(kLongestBackoff, kFirstBackoff * doubled(failures_++)); }

 private:
  static constexpr Duration kLeastRest = std::chrono::milliseconds{50};
  static constexpr Duration kSettlingRest = std::chrono::seconds{1};
  static constexpr Duration kQuietRest = std::chrono::seconds{2};
  static constexpr int kQuietRestInLooks = 25;
  static constexpr Duration kFirstBackoff = std::chrono::milliseconds{500};
  static constexpr Duration kLongestBackoff = std::chrono::seconds{15};
  static constexpr Duration kLeastPatience = std::chrono::seconds{3};
  static constexpr Duration kMostPatience = std::chrono::minutes{2};
  static constexpr int kPatienceInLooks = 4;
  static constexpr int kMostDoublings = 8;

  static int doubled(int times) { return 1 << std::min(times, kMostDoublings); }

  Time earliest_;
  Time due_;
  Time last_change_;
  Duration cost_{};
  int failures_ = 0;
};

}  // namespace bursar
