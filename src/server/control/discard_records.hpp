#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/orders.hpp"
#include "store/database.hpp"

namespace bursar {

// A job that bursar ended and its engine may still have, so that a restart does not take it for a new one.
struct PendingDiscard {
  JobRef job;
  std::string reason;
};

void save_discard(Database& db, std::string_view cluster, const PendingDiscard& discard, Time now);
std::vector<PendingDiscard> discards_on(Database& db, std::string_view cluster);
std::vector<PendingDiscard> discards_of(Database& db, std::string_view cluster, std::string_view handle, Time since);
void drop_discard(Database& db, std::string_view cluster, std::string_view handle);
void drop_discards_before(Database& db, std::string_view cluster, Time time);

}  // namespace bursar
