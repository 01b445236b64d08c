#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace bursar {

// What the machine tells of time. Tests supply their own.
struct TimeSource {
  std::string boot_id;
  std::function<Duration()> since_boot;
  std::function<Time()> wall;
  std::function<bool()> wall_is_set = [] { return false; };  // By a time service. It may wait a while for one.

  static TimeSource machine();
};

// The times before `until` are of earlier boots, and keep the dates that they had then.
struct ClockEra {
  Time until;
  Duration skew{};
};

// What is stored so that the next server goes on with the same clock.
struct ClockMark {
  std::string boot_id;
  Duration offset{};  // The server's time less the time since that boot.
  Duration skew{};    // The wall clock less the server's time.
  Time reached;
  std::vector<ClockEra> eras;  // Oldest first.
};

// A mark may be this much older than the last time in the store.
inline constexpr Duration kClockMarkPeriod = std::chrono::seconds{1};

// The server's clock: the time since boot plus an offset, so it never steps. It starts equal to the wall clock, and
// differs from it by the sum of that clock's steps. Every Time in memory and in the store is on this clock; convert
// only what people read or type. Safe on any thread.
class Clock {
 public:
  explicit Clock(TimeSource source);

  [[nodiscard]] Time now() const { return Time{source_.since_boot() + offset_.load()}; }
  [[nodiscard]] Time to_wall(Time time) const { return time + skew_at(time); }
  [[nodiscard]] Time from_wall(Time wall) const;
  [[nodiscard]] std::string text(Time time) const;  // The wall time in RFC 3339, as the API writes it.

  // These two also count time between boots that this clock left out.
  [[nodiscard]] Time before(Time time, Duration ago) const { return from_wall(to_wall(time) - ago); }
  [[nodiscard]] Time deadline(Time set_at, Time due) const;  // Never later than `due`.

  void resume(const ClockMark& mark);
  bool follow_wall();  // True if the wall clock has stepped since the last call.
  [[nodiscard]] ClockMark mark() const;

 private:
  [[nodiscard]] Duration skew_at(Time time) const;
  [[nodiscard]] Time time_after_reboot(const ClockMark& mark) const;

  TimeSource source_;
  std::atomic<Duration> offset_;
  std::atomic<Duration> skew_;
  mutable std::mutex eras_mutex_;
  std::vector<ClockEra> eras_;
};

}  // namespace bursar
