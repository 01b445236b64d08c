#pragma once

#include <cstdint>

#include "core/ledger/level.hpp"
#include "core/units.hpp"

namespace bursar::core {

// What a set of runs holds and has been promised. A run adds its part when its state changes, and takes it back later.
struct Commitment {
  MilliGpus holding = 0;      // Funded, and not yet told to stop.
  MilliGpus funded_size = 0;  // In plain GPUs, from a booking until the run's end.
  MilliGpus free_size = 0;
  Charge reserved = 0;  // Whole minimum runtimes, of runs that have their room and have not started.
  Charge booked = 0;    // The same, of jobs with a booking.
  Charge in_lane = 0;   // The same in plain GPUs, of runs that the debug lane protects now.

  // Protected time to come is Σ rate × (until − now) = Σ rate × until − now × Σ rate, so it needs no upkeep.
  MilliGpus protected_rate = 0;
  std::uint64_t protected_moment = 0;  // Σ rate × until. It may wrap, and differences stay exact.

  static Commitment protection(MilliGpus rate, Time until) {
    return {.protected_rate = rate, .protected_moment = moment(rate, until)};
  }

  void add(const Commitment& other, std::int64_t sign) {
    holding += sign * other.holding;
    funded_size += sign * other.funded_size;
    free_size += sign * other.free_size;
    reserved += sign * other.reserved;
    booked += sign * other.booked;
    in_lane += sign * other.in_lane;
    protected_rate += sign * other.protected_rate;
    protected_moment += static_cast<std::uint64_t>(sign) * other.protected_moment;
  }

  bool operator==(const Commitment&) const = default;

  // As a change: whether it alters what is held or promised.
  [[nodiscard]] bool moves_gauge() const {
    return holding != 0 || reserved != 0 || protected_rate != 0 || protected_moment != 0;
  }
  [[nodiscard]] Charge promised(Time now) const {
    return reserved + static_cast<Charge>(protected_moment - moment(protected_rate, now));
  }

 private:
  static std::uint64_t moment(MilliGpus rate, Time time) {
    return static_cast<std::uint64_t>(rate) * static_cast<std::uint64_t>(time.time_since_epoch().count());
  }
};

// The past and the promised use of a budget or a person.
struct Usage {
  Level charged;
  Commitment commitment;

  [[nodiscard]] Charge used(Time now, Duration window) const { return charged.area(now - window, now); }
  [[nodiscard]] Charge spent(Time now, Duration window) const { return used(now, window) + commitment.promised(now); }

  void charge(Time from, MilliGpus change, Time window_begin) {
    charged.forget_before(window_begin);
    charged.add(std::max(from, window_begin), change);
  }
};

}  // namespace bursar::core
