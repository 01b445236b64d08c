#pragma once

#include <vector>

#include "core/policy/offer.hpp"

namespace bursar::core {

struct Selection {
  std::vector<NodeIndex> nodes;
  std::vector<JobIndex> victims;
};

// Picks a job's nodes from enough offers: the cheapest victims, none that is not needed, and the fewest racks.
Selection assemble_gang(const Cluster& cluster, const Ask& ask, std::vector<Offer> offers);

}  // namespace bursar::core
