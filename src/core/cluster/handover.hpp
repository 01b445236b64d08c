#pragma once

// Handing room over: from idle GPUs and stopped runs to the job that they were stopped for.

#include <string>
#include <vector>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

struct Victim {
  JobIndex job = 0;
  StopReason reason;
};

// Nodes that hold a job for certain once the victims, and the runs already leaving them, have gone.
struct Placement {
  std::vector<NodeIndex> nodes;
  std::vector<Victim> victims;
  std::vector<JobIndex> must_leave;  // Runs elsewhere that would keep its budget over max_gpus.
  bool through_lane = false;
};

// Launches the job, or else stops the victims and holds their room for it.
void take_room(Cluster& cluster, JobIndex index, Placement room);

// Puts a job on its nodes whether or not they have room: it is already running there.
void place_running(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes);

// For a clearing job that will not start after all.
void give_back_room(Cluster& cluster, JobIndex index);

// For a run that has ended: its successors get their parts.
void vacate(Cluster& cluster, JobIndex index);

// Brings the job's occupants in line with its phase.
void update_occupants(Cluster& cluster, JobIndex index);

std::vector<std::string> names_of(const Cluster& cluster, const std::vector<NodeIndex>& nodes);

}  // namespace bursar::core
