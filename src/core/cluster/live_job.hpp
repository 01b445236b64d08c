#pragma once

#include <array>
#include <boost/container/flat_set.hpp>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/cluster/room.hpp"
#include "core/cluster/sparse.hpp"
#include "core/job.hpp"
#include "core/ledger/ledger.hpp"
#include "core/prefetch.hpp"
#include "core/settings.hpp"

namespace bursar::core {

using JobIndex = std::uint32_t;
using JobSet = boost::container::small_flat_set<JobIndex, 8>;
using NodeIndex = std::uint32_t;
using PersonIndex = std::uint32_t;
using TypeIndex = std::uint32_t;
inline constexpr TypeIndex kAnyType = 0;
inline constexpr TypeIndex kMixedTypes = 1;
inline constexpr TypeIndex kUnnamedType = 2;  // Of nodes that name none.

inline constexpr NodeIndex kAnyNode = UINT32_MAX;

// Rates are rounded up to this, so that jobs which differ only a little in CPUs or memory are of one size.
inline constexpr MilliGpus kRateStep = kOneGpu / 10;

// Where a suspended job's processes are.
struct Tie {
  NodeIndex node = kAnyNode;
  int memory_mib = 0;  // Set aside for them, and theirs to use when they go on.
  SlotSet slots = 0;

  auto operator<=>(const Tie&) const = default;
};

// What decides where a job fits. If one job of a shape finds no room, nor will the next.
struct Shape {
  Resources each;
  int nodes = 1;
  Duration min_runtime{};  // Zero when it runs as free.
  Duration grace{};
  TypeIndex gpu_type = kAnyType;
  const std::vector<std::string>* allowed_nodes = nullptr;  // Sorted, and owned by the job's request.
  int gpu_memory_mib = 0;
  int role_gpus = 0;
  const std::vector<JobRole>* roles = nullptr;  // Null for none.
  std::optional<ReservationId> reservation;     // Only while that lasts.
  Tie tie;
  bool idle_only = false;

  [[nodiscard]] int gpus() const { return (nodes * each.gpus) + role_gpus; }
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

// Of a budget's claim, from the best.
enum class Tier : std::uint8_t {
  owed,             // It stands under 1, and holds less than its share.
  under_allotment,  // It stands under 1.
  under_floor,      // It holds less than the floor.
  rest,
};
inline constexpr std::array kTiers{Tier::owed, Tier::under_allotment, Tier::under_floor, Tier::rest};

// How a search for room failed, which says what could change that.
struct Rejection {
  WaitCause cause = WaitCause::next_pass;
  int missing = 1;              // This many nodes must gain room first,
  Time retry_at = Time::min();  // or this time must come.

  [[nodiscard]] bool is_for_room() const { return cause < WaitCause::max_gpus || cause > WaitCause::reservation; }

  // So that whatever could change the other wakes this one too.
  Rejection& include(const Rejection& other) {
    missing = std::min(missing, other.missing);
    retry_at = std::min(retry_at, other.retry_at);
    return *this;
  }
};

// Room that a clearing job takes over when a stopped run has left.
struct Handover {
  JobIndex from = 0;
  NodeIndex node = 0;
  Room amount;
};

// What a job with roles takes of one node, as far as its pods have been placed.
inline Resources amount_on(NodeIndex node, const Resources& each, std::span<const NodeIndex> main,
                           std::span<const JobRole> roles, std::span<const NodeIndex> role_nodes) {
  Resources amount = std::ranges::find(main, node) == main.end() ? Resources{} : each;
  auto pod = role_nodes.begin();
  for (const JobRole& role : roles) {
    for (int left = role.count; left > 0 && pod != role_nodes.end(); --left) {
      if (*pod++ == node) amount += role.each;
    }
  }
  return amount;
}

// What a job has no use for until room is promised to it. Most jobs of a deep queue have never had any.
struct Tenure {
  Commitment commitment;                   // Its present part in the ledger.
  std::vector<SlotSet> slots;              // From clearing on: for each of its nodes, unless none has slots.
  std::vector<Handover> handovers;         // While clearing.
  std::vector<JobIndex> successors;        // The clearing jobs that wait for this run.
  std::optional<StopReason> pending_stop;  // Why it is stopping, or will be once its protection ends.
  Time signalled;
};

// What is read of a job that waits in vain, or of a run that is weighed as a victim, comes first.
struct alignas(kCacheLine) LiveJob {
  static constexpr std::size_t kOftenRead = 4 * kCacheLine;

  JobIndex index = 0;
  Phase phase = Phase::gone;
  bool funded = false;
  bool exceeds_debug = false;  // Funded, and longer or larger than a debug job may be.
  bool in_lane = false;        // Waiting in the debug lane, or started through it.
  bool is_protected = false;   // From when it has its room until its minimum runtime is over.
  bool started = false;
  bool idle = false;
  bool in_use = false;
  bool stuck = false;
  bool refund = false;
  AccountIndex account = 0;
  SpenderIndex spender = 0;
  PersonIndex person = 0;
  Shape shape;
  MilliGpus rate = 0;  // Until it has nodes: the least that it could be.
  MilliGpus size = 0;  // In plain GPUs, a part as its fraction.
  Time waiting_since;
  Time start;                            // While clearing: when the last victim must have left.
  std::optional<Time> booked_elsewhere;  // The time that another cluster has promised it.
  Sparse<Tenure> tenure;
  Saves saves;
  Duration between_saves{};  // The last gap between two saves, or from a start to the first; zero until then.

  std::vector<NodeIndex> nodes;  // From booked on, each once: the first `main_nodes`, and then those of roles alone.
  std::size_t main_nodes = 0;
  std::vector<NodeIndex> role_nodes;  // For each pod of its roles.
  MilliGpus gpu_part = kOneGpu;
  std::optional<Time> reserved_until;  // In a reservation: when its protection ends.
  std::optional<Time> booked_by;       // Kept while clearing, so that a promise broken by a failure can be renewed.
  Time booked_at;
  Time idling_counted_at;  // While booked, as is the next.
  int idle_when_counted = 0;
  Rejection rejection;  // While booked: of its last try for an earlier start.

  JobRequest request;
  std::shared_ptr<const std::vector<JobRole>> roles;  // The copy that all jobs with these roles share.

  [[nodiscard]] bool waits() const { return phase >= Phase::waiting && phase <= Phase::clearing; }
  [[nodiscard]] bool runs() const { return phase >= Phase::launching; }
  [[nodiscard]] Time protected_until() const {
    return reserved_until ? std::max(start, *reserved_until) : start + shape.min_runtime;
  }
  [[nodiscard]] Charge min_charge() const { return rate * shape.min_runtime.count(); }
  [[nodiscard]] Charge gpu_time(Duration time) const { return (size > 0 ? size : kOneGpu) * time.count(); }
  // What a stop loses however well it saves. Never zero, so that fewer GPUs are always cheaper.
  [[nodiscard]] Charge least_loss() const { return gpu_time(shape.grace + request.restart + Duration{1}); }
  [[nodiscard]] Charge rounded_charge() const {
    return (rate + kRateStep - 1) / kRateStep * kRateStep * shape.min_runtime.count();
  }
  [[nodiscard]] std::span<const NodeIndex> main() const { return std::span{nodes}.first(main_nodes); }
  // Only after a restart, until it has taken again the room that it was clearing.
  [[nodiscard]] bool has_booked_slots() const { return phase == Phase::booked && !tenure->slots.empty(); }
  [[nodiscard]] SlotSet slots_on(NodeIndex node) const {
    const auto place = std::ranges::find(nodes, node);
    return place == nodes.end() ? kAnySlot : tenure->slots[place - nodes.begin()];
  }
  [[nodiscard]] Resources asks_of(NodeIndex node) const {
    return shape.roles == nullptr ? shape.each : amount_on(node, shape.each, main(), *shape.roles, role_nodes);
  }
};

}  // namespace bursar::core
