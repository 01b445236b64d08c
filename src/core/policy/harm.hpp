#pragma once

// What a preemption wastes, and how much waste a job and a budget may cause.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// The work that stopping a run now would lose: its grace, its restart and all that it has not saved.
Charge stop_cost(const Cluster& cluster, const LiveJob& run);

Charge waste_of_stop(const Cluster& cluster, const LiveJob& run);  // Of that, what whoever stops it answers for.

// A session that someone is using, in a budget that stands under 1.
bool is_last_victim(const Cluster& cluster, const LiveJob& run);

// Nobody waits longer than this for a run to save, so that rare saves are no shield.
inline constexpr Duration kLongestWaitForSave = std::chrono::hours{2};

bool has_just_saved(const Cluster& cluster, const LiveJob& run);

// For a run that saves only now and then: its first save from `time` on, if it keeps its pace.
std::optional<Time> expected_save(const LiveJob& run, Time time);

// When the job may stop these victims: once it has waited long enough to be worth the waste, and they have saved.
Time patient_until(const Cluster& cluster, const LiveJob& job, const Placement& room);

// What the job's budget is to answer for if it stops this run in order to have these nodes.
Charge harm_of_stop(const Cluster& cluster, const LiveJob& job, std::span<const NodeIndex> nodes, const LiveJob& run);

// Whether its budget could answer for a booking at that time, if half of the GPUs idled until then.
bool can_afford_booking(const Cluster& cluster, const LiveJob& job, Time start_by);

// While this holds for a budget, or for one above it, its jobs stop no funded run and get no booking.
bool has_unpaid_harm(const Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
