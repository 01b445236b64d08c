#pragma once

// A run's life, from its launch to its end.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Moves time on, and ends the protections that are over.
void advance(Cluster& cluster, Time now);

void launch(Cluster& cluster, JobIndex index);
void confirm_start(Cluster& cluster, JobIndex index, Time at);

// Signals a run now, or as soon as its protection ends. From now on its room can be inherited.
void schedule_stop(Cluster& cluster, JobIndex index, StopReason reason);
// Signals a run now, whatever its protection.
void signal_stop(Cluster& cluster, JobIndex index, StopReason reason);

// Launches the jobs whose room is clear, and stops the runs whose time on a draining or booked node is up.
void carry_out_due(Cluster& cluster);

void mark_stuck(Cluster& cluster, JobIndex index);
Run end_run(Cluster& cluster, JobIndex index, Time at, bool finished);

// For a run that began without this scheduler: before a restart, or by someone else's decision.
void resume_run(Cluster& cluster, JobIndex index, const Run& run);
void recall_runs(Cluster& cluster, const std::vector<Run>& ended);

Run run_of(const Cluster& cluster, const LiveJob& job);

}  // namespace bursar::core
