#pragma once

// The plan over time. A node's room is taken by runs until their protections end, by bookings, reservations and
// maintenance from their beginnings, and on the nodes kept for debug jobs by all but short, small work. A job may start
// if it delays none.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Room on one node, for a job or for a reservation. Its own spans are not in its way.
struct Want {
  Need need;
  const LiveJob* job = nullptr;
  std::optional<ReservationId> reservation;
};

// What would be left of the node at that time, if every run that could be stopped were.
Room room_at(const Cluster& cluster, const Node& node, const Want& want, Time time);

// By when room that is had from `start` must have been given back: `start` itself if it cannot be had at all, and
// kNever if no span that begins by `latest` needs it.
Time free_until(const Cluster& cluster, const Node& node, const Want& want, Time start, Time latest = kNever);

// A node on which something could begin at any time from `earliest` to `latest`.
struct Gap {
  Time earliest;
  NodeIndex node = 0;
  Time latest;

  auto operator<=>(const Gap&) const = default;
};

// The gaps of this length that begin from `soonest` to `latest`, in order. Those that begin after `count` nodes are
// free for good may be left out. `want_of` is empty for a node that is no use.
std::vector<Gap> find_gaps(const Cluster& cluster, Duration length, Time soonest, Time latest, int count,
                           const std::function<std::optional<Want>(const Node&)>& want_of,
                           const std::function<Time(const Occupant&)>& gone_by);

// The first time at which `count` nodes have a gap, and those nodes; kNever if there is none.
std::pair<Time, std::vector<NodeIndex>> first_common_gap(std::span<const Gap> gaps, int count);

// While the debug lane is in use, the last few nodes that a debug job could soon have take only short, small work.
Time lane_in_use_until(const Cluster& cluster);
int nodes_for_debug(const Cluster& cluster);
void keep_nodes_for_debug(Cluster& cluster);

}  // namespace bursar::core
