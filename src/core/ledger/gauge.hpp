#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/ledger/share_table.hpp"

namespace bursar::core {

// Whether an account is over its limit is judged as it stands, or with the margin against it or in its favour.
enum class Margin : std::uint8_t { none, against, in_favour };

// How much more may be held.
struct Headroom {
  static constexpr MilliGpus kAny = INT64_MAX;

  MilliGpus to_share = kAny;
  MilliGpus to_floor = kAny;  // Only for an account that is over its limit.
};

// What the policy reads of an account.
struct Gauge {
  static constexpr AccountIndex kTop = UINT32_MAX;

  AccountIndex parent = kTop;
  bool exhausted = false;
  double standing = 0;
  MilliGpus to_share = 0;               // No more is owed to an account that has had its allotment, whatever its limit.
  std::array<MilliGpus, 3> to_floor{};  // By Margin.
  Charge spent = 0;
  Charge allotment = 0;
  Charge window_allotment = 0;  // As if its share had stood for a whole window.
};

}  // namespace bursar::core
