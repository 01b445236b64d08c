#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "engine/orders.hpp"
#include "store/database.hpp"

namespace bursar {

struct ExpiringJob {
  JobRef job;
  std::string cluster;
  std::optional<uid_t> uid;
};

// Some of those that ended before then and still have their logs: of one cluster, or of any.
std::vector<ExpiringJob> jobs_to_expire(Database& db, Time before, const std::optional<std::string>& cluster, int most);

// Its environment goes when no job that is left has it.
void mark_expired(Database& db, JobId job);

}  // namespace bursar
