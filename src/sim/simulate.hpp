#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/scheduler.hpp"
#include "sim/scenario.hpp"

namespace bursar {

enum class Outcome : std::uint8_t { completed, preempted, crashed, running };
std::string_view name_of(Outcome outcome);

// Places in Scenario::nodes. Millions of lasting allocations would scatter the scheduler's own data over the heap.
using NodePlaces = boost::container::small_vector<std::uint32_t, 2>;

struct ScheduledRun {
  JobId job{};
  Time start;
  Time stop;  // When it was signalled, else `end`.
  Time end;
  Outcome outcome = Outcome::running;
  bool funded = false;
  bool resumed = false;  // Not its job's first run.
  int slot = -1;         // The GPU of which it has a part.
  MilliGpus gpu_part = kOneGpu;
  MilliGpus rate = 0;
  std::optional<Time> reserved_until;
  NodePlaces nodes;
  NodePlaces role_nodes;
};

struct RefusedJob {
  JobId job{};
  std::string reason;
};

struct Schedule {
  Time until;
  std::vector<ScheduledRun> runs;  // In order of start.
  std::vector<Booking> bookings;   // Each time that one was made or moved.
  std::vector<RefusedJob> refused;
  std::vector<std::pair<ReservationId, ReservationRefusal>> refused_reservations;
};

// Called now and then with the time reached.
using Progress = std::function<void(Time)>;
// Called for each job that is accepted, before any pass has seen it, with the schedule so far.
using Onlooker = std::function<void(const Scheduler&, const Schedule&, JobId)>;

// Drives the core through a scenario. The limits on minimum runtime and grace are raised to what its jobs ask.
Schedule simulate(const Scenario& scenario, const Settings& settings, Time until, const Progress& progress = {},
                  const Onlooker& onlooker = {});

}  // namespace bursar
