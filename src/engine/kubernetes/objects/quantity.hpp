#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace bursar::kube {

// The sizes of units, in thousandths.
enum class Unit : std::uint32_t { milli = 1, whole = 1000, mebi = 1000 << 20 };
enum class Round : std::uint8_t { down, up };

// A Kubernetes quantity (8, 500m, 1.5Gi, 1e3, 1E) as a count of `unit`, at most the largest int.
// Empty if it is not one, or is negative.
std::optional<std::int32_t> quantity_in(std::string_view text, Unit unit, Round round);

}  // namespace bursar::kube
