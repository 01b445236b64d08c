#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "core/units.hpp"

namespace bursar {

// What the machine tells of time. Tests supply their own.
struct TimeSource {
  std::string boot_id;
  std::function<Duration()> since_boot;
  std::function<Time()> wall;

  static TimeSource machine();
};

// What is stored so that the next server goes on with the same clock.
struct ClockMark {
  std::string boot_id;
  Duration offset{};  // The server's time less the time since that boot.
  Duration skew{};    // The wall clock less the server's time.
  Time reached;
};

// The server's clock: the time since boot plus an offset, so it never steps. It starts equal to the wall clock, and
// differs from it by the sum of that clock's steps. Every Time in memory and in the store is on this clock; convert
// only what people read or type. Safe on any thread.
class Clock {
 public:
  explicit Clock(TimeSource source);

  [[nodiscard]] Time now() const { return Time{source_.since_boot() + offset_.load()}; }
  [[nodiscard]] Time to_wall(Time time) const { return time + skew_.load(); }
  [[nodiscard]] Time from_wall(Time wall) const { return wall - skew_.load(); }
  [[nodiscard]] std::string text(Time time) const;  // The wall time in RFC 3339, as the API writes it.

  void resume(const ClockMark& mark);
  bool follow_wall();  // True if the wall clock has stepped since the last call.
  [[nodiscard]] ClockMark mark() const;

 private:
  TimeSource source_;
  std::atomic<Duration> offset_;
  std::atomic<Duration> skew_;
};

}  // namespace bursar
