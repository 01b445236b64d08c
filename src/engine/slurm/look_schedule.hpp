#pragma once

#include <algorithm>
#include <chrono>

#include "core/units.hpp"

namespace bursar {

// When to read the whole queue, which is the one costly thing that bursar asks of slurmctld. It is read when something
// has changed, but never for more than half of the time, and otherwise ever more rarely. A deep queue is read for a
// tenth of the time, and partial reads follow the changes in between.
class LookSchedule {
 public:
  [[nodiscard]] Time next_look() const { return std::max(earliest_, due_); }
  [[nodiscard]] Time next_partial_read() const {
    return failures_ > 0 ? kNever : std::max(earliest_partial_read_, partial_read_due_);
  }
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] Duration cost() const { return cost_; }

  // Short at first, so that `bursar status` soon shows an outage, and then long enough for a slow controller.
  [[nodiscard]] Duration patience() const {
    return std::min(kMostTimeout, std::max(kLeastTimeout, cost_ * kTimeoutInLooks) * doubled(failures_));
  }

  void set_deep(bool deep) { deep_ = deep; }
  void set_least_rest(Duration rest) { least_rest_ = std::max(kLeastRest, rest); }

  void changed(Time now) {
    last_change_ = now;
    wake_at(now);
  }

  void needs_look(Time now) {
    due_ = now;
    partial_read_due_ = kNever;
  }

  // Some changes move no counter, such as a dependency being met. They tend to follow one that did.
  void looked(Time began, Time now, Time wake) {
    failures_ = 0;
    cost_ = now - began;
    earliest_ = now + std::max(least_rest_, cost_);
    routine_ = now + cost_ * kDeepRestInLooks;
    const Duration longest = std::max(kQuietRest, cost_ * kQuietRestInLooks);
    due_ = std::max(deep_ ? routine_ : now, now + std::clamp(now - last_change_, kSettlingRest, longest));
    partial_read_due_ = kNever;
    wake_at(wake);
  }

  void partly_read(Time began, Time now, Time wake) {
    earliest_partial_read_ = now + std::max(least_rest_, now - began);
    partial_read_due_ = wake;
  }

  void failed(Time now) { earliest_ = due_ = now + std::min(kLongestBackoff, kFirstBackoff * doubled(failures_++)); }

 private:
  static constexpr Duration kLeastRest = std::chrono::milliseconds{50};
  static constexpr Duration kSettlingRest = std::chrono::seconds{1};
  static constexpr Duration kQuietRest = std::chrono::seconds{2};
  static constexpr int kDeepRestInLooks = 9;
  static constexpr int kQuietRestInLooks = 25;
  static constexpr Duration kFirstBackoff = std::chrono::milliseconds{500};
  static constexpr Duration kLongestBackoff = std::chrono::seconds{15};
  static constexpr Duration kLeastTimeout = std::chrono::seconds{3};
  static constexpr Duration kMostTimeout = std::chrono::minutes{2};
  static constexpr int kTimeoutInLooks = 4;
  static constexpr int kMostDoublings = 8;

  static int doubled(int times) { return 1 << std::min(times, kMostDoublings); }

  // In a deep queue the look comes late enough not to hold up the start that the partial read leads to.
  void wake_at(Time time) {
    if (deep_) partial_read_due_ = std::min(partial_read_due_, time);
    due_ = std::min(due_, deep_ ? std::max(routine_, time + kSettlingRest) : time);
  }

  bool deep_ = false;
  Duration least_rest_ = kLeastRest;
  Time earliest_;
  Time routine_;
  Time due_;
  Time earliest_partial_read_;
  Time partial_read_due_ = kNever;
  Time last_change_;
  Duration cost_{};
  int failures_ = 0;
};

}  // namespace bursar
