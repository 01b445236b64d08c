#pragma once

#include <optional>
#include <span>

#include "core/settings.hpp"
#include "sim/scenario.hpp"

namespace bursar {

struct ScoredPeriod {
  Time warmup;
  Time until;
};

// Checks what was asked for, and chooses the rest. A long scenario ends with its submissions, since the emptying queue
// after them would spoil its scores. A short one goes on until each of the policies has done its work.
ScoredPeriod scored_period(const Scenario& scenario, std::span<const Settings> policies, std::optional<Time> warmup,
                           std::optional<Time> until);

}  // namespace bursar
