#pragma once

// Other policies, to show what a lab would gain. All but Slurm's, which is in slurm/, share bursar's placement and
// differ in order and rights.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/settings.hpp"

namespace bursar {

enum class Policy : std::uint8_t { bursar, fairshare, priority, quota, slurm };
inline constexpr std::array kPolicies{Policy::bursar, Policy::fairshare, Policy::priority, Policy::quota,
                                      Policy::slurm};

std::string_view name_of(Policy policy);
std::optional<Policy> policy_named(std::string_view name);

Settings with_policy(Settings settings, Policy policy);
Policy policy_of(const Settings& settings);

}  // namespace bursar
