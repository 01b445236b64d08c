#pragma once

// Promises to large jobs. The end of every protection is known, so a booking needs no guess at runtimes.

#include <span>

#include "core/cluster/cluster.hpp"
#include "core/cluster/handover.hpp"

namespace bursar::core {

bool is_covered(const Cluster& cluster, const LiveJob& job);
bool could_be_covered(const Cluster& cluster, const LiveJob& job);
// A debug gang asks for so little that it need not wait for its budget's long runs to be paid off.
bool needs_no_cover(const Cluster& cluster, const LiveJob& job);

// Whether the room would be clear by the time promised to the job, here or on another cluster, if there is one.
bool is_in_time(const Cluster& cluster, const LiveJob& job, const Placement& room);

// Whether a job that has found no room on its turn is due a booking.
bool deserves_booking(const Cluster& cluster, const LiveJob& job);

// Starts the job on a booking's footing if it can start now, and else books it. False if neither can be done.
bool try_booking(Cluster& cluster, JobIndex index, BookingCause cause = BookingCause::booked);

// Renews broken promises, starts the booked jobs that can start, clears nodes whose time has come, and moves
// bookings earlier.
void serve_bookings(Cluster& cluster, std::span<const NodeIndex> fresh);

Time next_booking_event(const Cluster& cluster);

// The earliest that protections and other bookings let the job start; kNever if they do not.
Time earliest_start(const Cluster& cluster, JobIndex index);

void restore_booking(Cluster& cluster, JobIndex index, const Booking& booking);

}  // namespace bursar::core
