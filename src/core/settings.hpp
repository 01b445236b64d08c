#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace bursar {

// `bursar` is the product. The others are baselines for the simulator.
enum class Policy : std::uint8_t { bursar, fairshare, priority, quota };
inline constexpr std::array kPolicies{Policy::bursar, Policy::fairshare, Policy::priority, Policy::quota};

std::string_view name_of(Policy policy);
std::optional<Policy> policy_named(std::string_view name);

// docs/policy.md gives the reason for each default.
struct Settings {
  Policy policy = Policy::bursar;
  Duration window = std::chrono::days{7};

  Duration default_min_runtime = std::chrono::hours{1};
  Duration max_min_runtime = std::chrono::hours{8};
  Duration default_grace = std::chrono::seconds{30};
  Duration max_grace = std::chrono::minutes{5};
  Duration max_free_grace = std::chrono::minutes{1};

  Duration debug_min_runtime = std::chrono::minutes{15};     // The debug lane takes jobs up to this long,
  int debug_gpus = 8;                                        // and up to this large.
  int debug_allowance_gpus = 16;                             // For each person, at once.
  Duration debug_allowance_per_day = std::chrono::hours{8};  // For each person, in GPU time.
  double debug_nodes = 0.02;                                 // The part of the nodes kept for it while it is in use.

  double preemption_margin = 0.02;              // How much lower a standing must be to stop a run.
  Duration book_after = std::chrono::hours{1};  // How long a one-node job waits before it may be booked.
  bool stop_idle_runs = false;                  // A run that idles past its protection is the first victim.

  std::map<std::string, MilliGpus, std::less<>> rates;  // By GPU type; kOneGpu for any other.
};

}  // namespace bursar
