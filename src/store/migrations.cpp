#include "store/migrations.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "formats/input_error.hpp"
#include "store/facts.hpp"

namespace bursar {
namespace {

struct MigrationScript {
  int version;
  std::string_view sql;
};

constexpr std::array kMigrationScripts{
#include "migration_scripts.inc"
};

}  // namespace

int newest_format() { return kMigrationScripts.back().version; }

int stored_format(Database& db) {
  const int format = db.has_table("facts") ? static_cast<int>(integer_fact(db, "format").value_or(0)) : 0;
  if (format > newest_format()) {
    throw InputError{fmt::format(
        "the store has format {}, from a newer bursar, and this one reads up to {}: upgrade, or restore a backup",
        format, newest_format())};
  }
  return format;
}

void define_tables(Database& db, int from, int to) {
  for (const MigrationScript& script : kMigrationScripts) {
    if (script.version > from && script.version <= to) db.define(script.sql);
  }
}

void migrate(Database& db, int format) {
  const int stored = stored_format(db);
  if (stored >= format) return;
  define_tables(db, stored, format);
  save_fact(db, "format", format);
  db.commit();
}

}  // namespace bursar
