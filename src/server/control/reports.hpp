#pragma once

#include "server/control/control.hpp"
#include "server/runtime/inbox.hpp"

namespace bursar {

// Applies what an engine reported, in order. An event that is repeated, or no longer applies, changes nothing.
void apply_report(Control& control, Cluster& cluster, const EngineReport& report);

}  // namespace bursar
