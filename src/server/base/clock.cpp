#include "server/base/clock.hpp"

#include <sys/timex.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <ranges>
#include <thread>
#include <utility>

#include "formats/times.hpp"

namespace bursar {
namespace {

// Less than this between the two clocks is the time that it took to read them.
constexpr Duration kSmallestStep{500};

// A longer gap between two boots is counted only if a time service has set the wall clock. Counting a false one would
// end loans, tokens and time limits, and empty the window, for good.
constexpr Duration kLongestUnprovenGap = std::chrono::days{1};
constexpr Duration kTimeServiceStart = std::chrono::minutes{1};  // From the boot.

// CLOCK_BOOTTIME, unlike steady_clock, also counts while the machine is suspended.
Duration time_since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::floor<Duration>(std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec});
}

Time wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

bool kernel_vouches_for_wall() {
  timex kernel{};
  const int state = adjtimex(&kernel);
  const Time theirs{std::chrono::seconds{kernel.time.tv_sec}};
  return state >= 0 && state != TIME_ERROR && std::chrono::abs(wall_time() - theirs) < std::chrono::minutes{1};
}

bool wall_is_set_soon() {
  while (!kernel_vouches_for_wall()) {
    if (time_since_boot() >= kTimeServiceStart) return false;
    std::this_thread::sleep_for(kSmallestStep);
  }
  return true;
}

}  // namespace

TimeSource TimeSource::machine() {
  std::string boot_id;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot_id;
  return {
      .boot_id = std::move(boot_id), .since_boot = time_since_boot, .wall = wall_time, .wall_is_set = wall_is_set_soon};
}

Clock::Clock(TimeSource source)
    : source_{std::move(source)}, offset_{source_.wall().time_since_epoch() - source_.since_boot()} {}

std::string Clock::text(Time time) const { return format_time(to_wall(time)); }

Duration Clock::skew_at(Time time) const {
  const std::scoped_lock lock{eras_mutex_};
  const auto era = std::ranges::upper_bound(eras_, time, {}, &ClockEra::until);
  return era == eras_.end() ? skew_.load() : era->skew;
}

// A date in a gap that was left out is the end of the era before it.
Time Clock::from_wall(Time wall) const {
  const std::scoped_lock lock{eras_mutex_};
  Time time = wall - skew_.load();
  for (const ClockEra& era : eras_ | std::views::reverse) {
    if (time >= era.until) break;
    time = std::min(wall - era.skew, era.until);
  }
  return time;
}

Time Clock::deadline(Time set_at, Time due) const { return std::min(due, due + skew_at(set_at) - skew_.load()); }

// Across a reboot, or from another machine, only the wall clock can say how long the store was left.
Time Clock::time_after_reboot(const ClockMark& mark) const {
  const auto gap = [&] { return source_.wall() - mark.skew - mark.reached; };
  const bool proven = gap() > kLongestUnprovenGap && source_.wall_is_set();
  const bool counts = gap() >= Duration::zero() && (proven || gap() <= kLongestUnprovenGap);
  return mark.reached + (counts ? gap() : kClockMarkPeriod);
}

void Clock::resume(const ClockMark& mark) {
  std::vector<ClockEra> eras = mark.eras;
  if (!mark.boot_id.empty() && mark.boot_id == source_.boot_id) {
    offset_ = std::max(mark.offset, mark.reached.time_since_epoch() - source_.since_boot());
  } else {
    const Time resumed = time_after_reboot(mark);
    offset_ = resumed.time_since_epoch() - source_.since_boot();
    if (!eras.empty() && eras.back().skew == mark.skew) eras.pop_back();
    eras.push_back({.until = std::min(resumed, mark.reached + kClockMarkPeriod), .skew = mark.skew});
  }
  skew_ = mark.skew;
  follow_wall();
  const std::scoped_lock lock{eras_mutex_};
  eras_ = std::move(eras);
}

bool Clock::follow_wall() {
  const Time asked = now();
  const Duration skew = source_.wall() - asked;
  const bool interrupted = now() - asked >= kSmallestStep / 2;
  if (interrupted || std::chrono::abs(skew - skew_.load()) < kSmallestStep) return false;
  skew_ = skew;
  return true;
}

ClockMark Clock::mark() const {
  const std::scoped_lock lock{eras_mutex_};
  return {.boot_id = source_.boot_id, .offset = offset_, .skew = skew_, .reached = now(), .eras = eras_};
}

}  // namespace bursar
