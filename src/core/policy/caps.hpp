#pragma once

// Limits on the GPUs that a budget holds at once: max_gpus, and the caps of the baseline policies.

#include "core/cluster/handover.hpp"

namespace bursar::core {

// A funded job need only fit beside the budget's other funded ones, since free runs give way to it.
bool within_caps(const Cluster& cluster, AccountIndex account, const Shape& shape);

// Takes the room, having added to its victims any free runs that would keep the job's budget over a cap.
void take_room_within_caps(Cluster& cluster, JobIndex index, Placement room);

bool has_cap(const Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
