#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "os/error.hpp"
#include "store/open.hpp"

namespace bursar {

// A folder, and the address of an empty store. That is a SQLite file in the folder, unless BURSAR_TEST_POSTGRES is the
// URL of a database, as under tests/postgres: then it is a new schema there.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "bursar-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw_errno(name);
    folder_ = name;
    if (!on_postgres()) return;
    static int made = 0;
    const std::string url = postgres_url();
    const std::string schema = fmt::format("scratch_{}_{}", ::getpid(), ++made);
    const auto db = open_postgres(url, StoreAccess::write);
    db->define("CREATE SCHEMA " + schema);
    db->commit();
    database_ = fmt::format("{}{}options=-csearch_path%3D{}", url, url.contains('?') ? '&' : '?', schema);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  static bool on_postgres() { return postgres_url() != nullptr; }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const std::string& database() const { return database_; }  // As for --database.
  [[nodiscard]] StoreAddress address() const { return StoreAddress::of(database_, folder_); }
  [[nodiscard]] std::unique_ptr<Database> open(StoreAccess access = StoreAccess::create) const {
    return open_database(address(), access);
  }

 private:
  static const char* postgres_url() { return secure_getenv("BURSAR_TEST_POSTGRES"); }

  std::filesystem::path folder_;
  std::string database_;
};

}  // namespace bursar
