#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "core/units.hpp"

namespace bursar::core {

// Whether an account is over its allotment is judged as it stands, or with the margin against it or in its favour.
enum class Margin : std::uint8_t { none, against, in_favour };

// How much more may be held.
struct Headroom {
  static constexpr MilliGpus kAny = INT64_MAX;

  MilliGpus to_share = kAny;
  MilliGpus to_floor = kAny;  // Only for an account that is over its allotment.

  [[nodiscard]] bool is_over() const { return to_floor != kAny; }
  [[nodiscard]] MilliGpus left() const { return is_over() ? to_floor : to_share; }
};

// What the policy reads of an account.
struct Gauge {
  double standing = 0;
  MilliGpus to_share = 0;  // No more is owed to an account that has had its allotment, whatever the margin.
  std::array<MilliGpus, 3> to_floor{};  // By Margin.
  Charge spent = 0;
  Charge allotment = 0;
  Charge window_allotment = 0;  // As if its share had stood for a whole window.

  [[nodiscard]] Headroom headroom(Margin margin = Margin::none) const {
    return {to_share, to_floor[std::to_underlying(margin)]};
  }
};

// The least headroom of an account and all those above it.
struct PathGauge {
  MilliGpus to_share = Headroom::kAny;
  std::array<MilliGpus, 3> to_floor{Headroom::kAny, Headroom::kAny, Headroom::kAny};
  bool exhausted = false;

  void include(const Gauge& level) {
    to_share = std::min(to_share, level.to_share);
    std::ranges::transform(to_floor, level.to_floor, to_floor.begin(), std::ranges::min);
  }
  [[nodiscard]] Headroom headroom(Margin margin = Margin::none) const {
    return {to_share, to_floor[std::to_underlying(margin)]};
  }
};

}  // namespace bursar::core
