#pragma once

// A job's way into a cluster, through its queues, and out.

#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

bool has_share(const Cluster& cluster, BudgetId budget);

// The job as this cluster would run it. Empty if it names a GPU type that the cluster has never had.
std::optional<Shape> shape_of(const Cluster& cluster, const JobRequest& request);
bool qualifies_for_lane(const Cluster& cluster, const JobRequest& request, const Shape& shape);

// The only way to change a phase, so that the queues, the counts and the ledger follow.
void transition(Cluster& cluster, JobIndex index, Phase next);

// Makes a record that is in no queue yet.
JobIndex admit(Cluster& cluster, JobRequest request);
void enqueue(Cluster& cluster, JobIndex index);
// Takes a job out of the queues, its booking or its clearing. It keeps its record.
void dequeue(Cluster& cluster, JobIndex index);
void discard(Cluster& cluster, JobIndex index);

// Sets a waiting job's nodes aside from `start_by` on, or moves its booking.
void book(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes, Time start_by, BookingCause cause);
Booking booking_of(const Cluster& cluster, const LiveJob& job, BookingCause cause);

// A job runs as free while its budget has no share, so a change of shares moves some between the queues.
void set_budgets(Cluster& cluster, const BudgetTree& tree);

// Brings the job's part in the ledger in line with its phase. Called after every change of phase.
void recommit(Cluster& cluster, LiveJob& job);

}  // namespace bursar::core
