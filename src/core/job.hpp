#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/reasons.hpp"
#include "core/units.hpp"

namespace bursar {

// As a job's GPU type: any, and its nodes need not all have the same.
inline constexpr std::string_view kMixedGpuTypes = "mixed";

// Pods of another size than the rest of their job, such as a launcher with no GPU. All of a job's pods start, stop and
// are charged together, and these may share a node with any of the others.
struct JobRole {
  int count = 1;
  Resources each;
  std::vector<std::string> allowed_nodes;  // Empty for any.

  auto operator<=>(const JobRole&) const = default;
};

// All that the policy knows of a job. How long it will take is not part of it.
struct JobRequest {
  JobId id{};
  std::string person;
  BudgetId budget{};
  Time submitted;  // Its age, kept across runs and updates.

  int nodes = 1;                      // The least, if it has a range.
  int max_nodes = 0;                  // With a range: the most. Each run has its own size.
  Resources each{.gpus = 1};          // On each node.
  int gpu_memory_mib = 0;             // With one GPU on one node: the part of it that it needs. Zero for all.
  std::vector<JobRole> roles;         // Beside `nodes` × `each`.
  std::string gpu_type;               // Empty for any one type. Case does not matter.
  std::vector<std::string> clusters;  // Empty for any. A job stays on the first one that it runs on.
  std::shared_ptr<const std::vector<std::string>> allowed_nodes;  // Null for any.
  std::optional<ReservationId> reservation;                       // Once that has ended, the job is like any other.

  Duration min_runtime{};  // Zero makes it free.
  Duration grace{};
  Duration restart{};      // The work that resuming costs it.
  int priority = 0;        // Higher goes first, among its owner's jobs in its budget.
  bool first = false;      // Put ahead of colleagues' jobs by a manager.
  bool resume = true;      // Requeued after a preemption.
  bool idle_only = false;  // It may well fail to start, so it stops nobody and gets no booking.
  int past_runs = 0;

  [[nodiscard]] int gpus() const {
    int total = nodes * each.gpus;
    for (const JobRole& role : roles) total += role.count * role.each.gpus;
    return total;
  }
  [[nodiscard]] int most_nodes() const { return std::max(nodes, max_nodes); }
  bool operator==(const JobRequest&) const = default;
};

// What is known of a job's checkpoints. Empty means that bursar cannot know.
struct Saves {
  std::optional<Time> last_save;  // Of the current run.
  std::optional<bool> on_signal;  // Whether it saved on its last stop signal.

  bool operator==(const Saves&) const = default;
};

struct Stop {
  Time at;
  StopReason reason;

  bool operator==(const Stop&) const = default;
};

// One stay of a job on its nodes. It is charged `rate` × (end − start), unless refunded.
struct Run {
  JobId job{};
  int number = 1;
  std::string cluster;
  BudgetId budget{};
  std::string person;
  std::vector<std::string> nodes;
  std::vector<std::string> role_nodes;  // For each pod of the job's roles, in their order.
  // Which GPUs it has, counted from 0: on each of `nodes`, and then on each other node of its roles. Empty where the
  // engine chooses: see NodeSpec::gpu_memory_mib.
  std::vector<std::vector<int>> slots;
  int gpus = 0;                  // On all nodes. A part counts as one.
  MilliGpus gpu_part = kOneGpu;  // How much of its one GPU a part has.
  MilliGpus rate = 0;            // By the dominant resource; zero for a free run.
  bool funded = false;
  bool debug_lane = false;
  std::optional<ReservationId> reservation;  // Which protects it until that ends.

  Time start;            // When it was decided, until `started`; then when it really began.
  bool started = false;  // A run that ends without having started is not charged.
  Time protected_until;
  std::optional<Stop> stop;
  std::optional<Time> end;
  bool refunded = false;

  [[nodiscard]] Charge charge(Time now) const {
    return started && !refunded ? rate * (end.value_or(now) - start).count() : 0;
  }
  bool operator==(const Run&) const = default;
};

// A job whose processes are frozen on a node. They keep this much of its memory, and go on only on the same GPUs.
struct Suspension {
  JobId job{};
  std::string cluster;
  std::string node;
  std::vector<int> slots;
  int memory_mib = 0;

  bool operator==(const Suspension&) const = default;
};

// A promise that a waiting job starts on these nodes by this time.
struct Booking {
  JobId job{};
  Time made;
  Time start_by;
  std::string cluster;
  std::vector<std::string> nodes;  // Empty when a node's failure ended the booking and no other could be made.
  BookingCause cause = BookingCause::booked;
  std::vector<std::vector<int>> slots;  // While it clears its room: as its run will have them.

  bool operator==(const Booking&) const = default;
};

}  // namespace bursar
