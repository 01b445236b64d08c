#pragma once

// The periods in which nodes were not up.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.hpp"

namespace bursar {

struct NodeOutage {
  std::string node;
  std::string cluster;
  Time from;
  std::optional<Time> to;
  std::string source;  // What began it: operator, health_check, stuck_run or engine.
  std::string reason;
};

// How an outage ended. `none` is for one that the engine began and ended, where nobody can tell.
enum class Repair : std::uint8_t { none, automatic, by_person };

struct RepairCounts {
  std::int64_t automatic = 0;
  std::int64_t by_person = 0;
};

void begin_outage(Database& db, const NodeOutage& outage);
void end_outage(Database& db, std::string_view node, Time at, Repair repair);

// Those that overlap the period, and the repairs that ended in it. An empty cluster is all of them.
std::vector<NodeOutage> node_outages(Database& db, std::string_view cluster, Time from, Time to);
RepairCounts count_repairs(Database& db, std::string_view cluster, Time from, Time to);

}  // namespace bursar
