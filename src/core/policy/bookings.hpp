#pragma once

// Promises to jobs that find no room. The end of every protection is known, so a booking needs no guess at runtimes.

#include "core/policy/pace.hpp"

namespace bursar::core {

// When a funded job will have waited long enough for a booking; kNever while something else stands in the way.
Time bookable_from(const Cluster& cluster, const LiveJob& job);

// Once that time has come: whether it is covered, or no budget that waits has a better claim.
bool is_next_to_book(const Cluster& cluster, const LiveJob& job);

// The earliest that protections and other spans let the job start, and where; kNever if not by `latest`.
std::pair<Time, Placement> earliest_room(const Cluster& cluster, const LiveJob& job, Time latest = kNever);

// Starts the job by a booking's right if it can start now, and else books it. False if neither can be done.
bool try_booking(Cluster& cluster, const LiveJob& job, BookingCause cause = BookingCause::booked);
void restore_booking(Cluster& cluster, const LiveJob& job, const Booking& booking);

// Renews broken promises, starts booked jobs early or on time, and moves bookings earlier.
void serve_bookings(Cluster& cluster, std::span<const NodeIndex> fresh, Effort& effort);
Time next_booking_event(const Cluster& cluster);

}  // namespace bursar::core
