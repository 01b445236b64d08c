#include "server/base/clock.hpp"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <utility>

#include "formats/times.hpp"

namespace bursar {
namespace {

// Less than this between the two clocks is the time that it took to read them.
constexpr Duration kSmallestStep{500};

// CLOCK_BOOTTIME, unlike steady_clock, also counts while the machine is suspended.
Duration time_since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::floor<Duration>(std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec});
}

}  // namespace

TimeSource TimeSource::machine() {
  std::string boot_id;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot_id;
  return {.boot_id = std::move(boot_id), .since_boot = time_since_boot, .wall = [] {
            return std::chrono::floor<Duration>(std::chrono::system_clock::now());
          }};
}

Clock::Clock(TimeSource source)
    : source_{std::move(source)}, offset_{source_.wall().time_since_epoch() - source_.since_boot()} {}

std::string Clock::text(Time time) const { return format_time(to_wall(time)); }

void Clock::resume(const ClockMark& mark) {
  // Across a reboot, or from another machine, only the wall clock can say how long the store was left.
  const bool same_boot = !mark.boot_id.empty() && mark.boot_id == source_.boot_id;
  const Duration since_boot = source_.since_boot();
  const Duration offset = same_boot ? mark.offset : (source_.wall() - mark.skew).time_since_epoch() - since_boot;
  offset_ = std::max(offset, mark.reached.time_since_epoch() - since_boot);
  skew_ = mark.skew;
  follow_wall();
}

bool Clock::follow_wall() {
  const Time before = now();
  const Duration skew = source_.wall() - before;
  const bool interrupted = now() - before >= kSmallestStep / 2;
  if (interrupted || std::chrono::abs(skew - skew_.load()) < kSmallestStep) return false;
  skew_ = skew;
  return true;
}

ClockMark Clock::mark() const {
  return {.boot_id = source_.boot_id, .offset = offset_, .skew = skew_, .reached = now()};
}

}  // namespace bursar
