#pragma once

// Single named values, such as the store's format.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "store/database.hpp"

namespace bursar {

inline void save_fact(Database& db, std::string_view name, std::string_view value) {
  db.execute("INSERT INTO facts (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
             {name, value});
}

inline void save_fact(Database& db, std::string_view name, std::int64_t value) {
  save_fact(db, name, std::to_string(value));
}

inline void drop_fact(Database& db, std::string_view name) { db.execute("DELETE FROM facts WHERE name = ?", {name}); }

inline std::optional<std::string> fact(Database& db, std::string_view name) {
  return db.scalar<std::string>("SELECT value FROM facts WHERE name = ?", {name});
}

inline std::optional<std::int64_t> integer_fact(Database& db, std::string_view name) {
  return db.scalar<std::int64_t>("SELECT value FROM facts WHERE name = ?", {name});
}

inline constexpr std::string_view kStoreIdFact = "store_id";

// Set by a restore, until a server has found out which jobs have moved on since the backup.
inline constexpr std::string_view kRestoredFact = "restored";

// Set where ids may have been given that the store does not know: no new job may have a lower id.
inline constexpr std::string_view kFirstJobIdFact = "first_job_id";

inline std::int64_t next_job_id(Database& db) {
  return std::max(db.scalar<std::int64_t>("SELECT MAX(id) FROM jobs").value_or(0) + 1,
                  integer_fact(db, kFirstJobIdFact).value_or(1));
}

}  // namespace bursar
