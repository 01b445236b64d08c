#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/job.hpp"
#include "core/ledger/ledger.hpp"
#include "core/settings.hpp"

namespace bursar::core {

using JobIndex = std::uint32_t;
using NodeIndex = std::uint32_t;
using PersonIndex = std::uint32_t;
using TypeIndex = std::uint32_t;
inline constexpr TypeIndex kAnyType = 0;
inline constexpr TypeIndex kMixedTypes = 1;
inline constexpr TypeIndex kUnnamedType = 2;  // Of nodes that name none.

// What decides where a job fits. If one job of a shape finds no room, nor will the next.
struct Shape {
  Resources each;
  int nodes = 1;
  TypeIndex gpu_type = kAnyType;
  const std::vector<std::string>* allowed_nodes = nullptr;  // Sorted, and owned by the job's request.
  Duration min_runtime{};                                   // Zero when it runs as free.
  Duration grace{};

  [[nodiscard]] int gpus() const { return nodes * each.gpus; }
  [[nodiscard]] Charge min_gpu_time() const { return gpus() * kOneGpu * min_runtime.count(); }
  // How long it may keep its room from anyone.
  [[nodiscard]] Duration stay() const { return min_runtime + grace; }
  [[nodiscard]] bool exceeds_debug(const Settings& settings) const {
    return min_runtime > settings.debug_min_runtime || (min_runtime > Duration::zero() && gpus() > settings.debug_gpus);
  }
  [[nodiscard]] bool needs_one_type() const { return gpu_type == kAnyType && nodes > 1 && each.gpus > 0; }
  auto operator<=>(const Shape&) const = default;
};

//   waiting → booked → clearing → launching → running → stopping
// A job may skip booked and clearing, and returns to waiting after a preemption.
enum class Phase : std::uint8_t { gone, waiting, booked, clearing, launching, running, stopping };

// How a search for room failed, which says what could change that.
struct Rejection {
  WaitCause cause = WaitCause::next_pass;
  int missing = 1;              // This many nodes must gain room first,
  Time retry_at = Time::min();  // or this time must come.
};

// Room that a clearing job takes over when a stopped run has left.
struct Handover {
  JobIndex from = 0;
  NodeIndex node = 0;
  Resources amount;
};

struct LiveJob {
  Phase phase = Phase::gone;
  bool funded = false;
  bool exceeds_debug = false;  // Funded, and longer or larger than a debug job may be.
  bool in_lane = false;        // Waiting in the debug lane, or started through it.
  bool is_protected = false;   // From when it has its room until its minimum runtime is over.
  bool started = false;
  bool idle = false;
  bool stuck = false;
  bool refund = false;
  AccountIndex account = 0;
  SpenderIndex spender = 0;
  PersonIndex person = 0;
  Shape shape;
  MilliGpus rate = 0;  // Until it has nodes: the least that it could be.
  Time waiting_since;

  std::vector<NodeIndex> nodes;          // From booked on.
  std::optional<Time> booked_by;         // Kept while clearing, so that a promise broken by a failure can be renewed.
  std::optional<Time> booked_elsewhere;  // The time that another cluster has promised it.
  Time booked_at;
  Time idling_counted_at;                  // While booked.
  Rejection rejection;                     // While booked: of its last try for an earlier start.
  Time start;                              // While clearing: when the last victim must have left.
  std::vector<Handover> handovers;         // While clearing.
  std::vector<JobIndex> successors;        // The clearing jobs that wait for this run.
  std::optional<StopReason> pending_stop;  // Why it is stopping, or will be once its protection ends.
  Time signalled;
  Saves saves;
  Duration between_saves{};  // The last gap between two saves, or from a start to the first; zero until then.
  Commitment commitment;     // Its present part in the ledger.

  JobRequest request;

  [[nodiscard]] bool waits() const { return phase >= Phase::waiting && phase <= Phase::clearing; }
  [[nodiscard]] bool runs() const { return phase >= Phase::launching; }
  [[nodiscard]] Time protected_until() const { return start + shape.min_runtime; }
  [[nodiscard]] Charge min_charge() const { return rate * shape.min_runtime.count(); }
};

}  // namespace bursar::core
