#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace bursar {

namespace core {
class Rules;
}  // namespace core

// docs/policy-settings.md gives the reason for each default.
struct Settings {
  const core::Rules* baseline = nullptr;  // For the simulator: other rules than bursar's. Never freed.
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

  double floor = 0.7;              // The part of its share that a budget keeps however much it has used.
  double preemption_margin = 0.1;  // How much lower a standing must be to stop a run.
  // Not configured. On a full cluster every busy parent stands near 1, so until this far over it keeps its
  // whole share as its floor, and covers a job that fits whole in a child's allotment.
  double parents_leeway = 0.25;

  // How long a job waits before it may be booked:
  Duration book_after = std::chrono::minutes{30};          // a covered one on one node,
  Duration rebook_after = std::chrono::hours{4};           // a covered one that has run before,
  Duration book_uncovered_after = std::chrono::hours{40};  // and any that is not covered.

  bool stop_idle_runs = false;  // A run that idles past its protection is the first victim.

  std::map<std::string, MilliGpus, std::less<>> rates;  // By GPU type; kOneGpu for any other.

  std::string cluster;             // Empty, except in the list below.
  std::vector<Settings> clusters;  // Those that have settings of their own.

  [[nodiscard]] const Settings& on(std::string_view name) const {
    const auto own = std::ranges::find(clusters, name, &Settings::cluster);
    return own == clusters.end() ? *this : *own;
  }

  [[nodiscard]] Duration longest_window() const {
    Duration longest = window;
    for (const Settings& own : clusters) longest = std::max(longest, own.window);
    return longest;
  }
};

}  // namespace bursar
