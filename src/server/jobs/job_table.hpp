#pragma once

// Jobs in the store, live and ended. A worker's connection sees each as of the last commit.

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "server/jobs/job.hpp"
#include "store/database.hpp"

namespace bursar {

void insert_job(Database& db, const Job& job);
void update_job(Database& db, const Job& job);

std::optional<Job> load_job(Database& db, JobId id);

// `clause` follows "SELECT ... FROM jobs", as in "WHERE ended_at > ? ORDER BY ended_at DESC LIMIT 1000".
void for_each_job(Database& db, std::string_view clause, std::span<const SqlValue> parameters,
                  const std::function<void(Job)>& visit);

}  // namespace bursar
