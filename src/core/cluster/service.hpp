#pragma once

// Nodes entering and leaving service, and what that does to the jobs on them and to the cluster's capacity.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

void set_node(Cluster& cluster, const NodeSpec& spec);
void set_service(Cluster& cluster, NodeIndex index, Service service);
void set_drain_by(Cluster& cluster, NodeIndex index, Time deadline);
void set_held_by_others(Cluster& cluster, NodeIndex index, Resources held);

// When a node with a drain_by must begin to drain, for its runs to have their grace in time.
Time closes_at(const Node& node);
// Whether a job that starts then is in before the node closes for maintenance, and out by its deadline.
bool can_stay_from(const Cluster& cluster, const Shape& shape, Time start, const Node& node);
void close_due_nodes(Cluster& cluster);

// Sends a booked or clearing job back to the queue, since the room promised to it has failed.
void break_promise(Cluster& cluster, JobIndex index);

// Tells the ledger and the plan of any change in what is in service.
void recount_capacity(Cluster& cluster);
CapacityStep count_capacity(const Cluster& cluster);

}  // namespace bursar::core
