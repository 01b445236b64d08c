#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "store/database.hpp"

namespace bursar {

// Where a store is: a SQLite file or a PostgreSQL database.
struct StoreAddress {
  std::filesystem::path file;
  std::string postgres_url;

  // From the value of --database: empty for the file in the state folder, sqlite:PATH, or postgres://...
  // A relative PATH is from `folder`, or else from the working folder.
  static StoreAddress of(std::string_view database, const std::filesystem::path& state,
                         const std::filesystem::path& folder = {});

  [[nodiscard]] bool is_postgres() const { return !postgres_url.empty(); }
  [[nodiscard]] std::string_view kind() const { return is_postgres() ? "postgresql" : "sqlite"; }
  [[nodiscard]] std::string describe() const;  // Never with a password.
};

// Only `inspect`, which reads from outside a server, accepts a replica.
enum class StoreAccess : std::uint8_t { inspect, read, write, create };
constexpr bool only_reads(StoreAccess access) { return access <= StoreAccess::read; }

// Throws StoreError.
std::unique_ptr<Database> open_database(const StoreAddress& address, StoreAccess access);

std::unique_ptr<Database> open_sqlite(const std::filesystem::path& file, StoreAccess access);
std::unique_ptr<Database> open_postgres(const std::string& url, StoreAccess access);

}  // namespace bursar
