#pragma once

#include "formats/json.hpp"
#include "server/health/node_states.hpp"
#include "server/utilization/gpu_use.hpp"

namespace bursar {

json::object node_json(const Control& control, const NodeStatus& status, const NodeHealth& health,
                       const LastSamples& samples);

}  // namespace bursar
